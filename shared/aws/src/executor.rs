//! Carries out actions.

use std::collections::BTreeSet;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_ec2::types::{
    AttributeBooleanValue, EbsInstanceBlockDeviceSpecification, InstanceBlockDeviceMappingSpecification,
    NetworkInterfaceAttachmentChanges, Tag,
};
use aws_sdk_route53::types::ChangeAction;
use aws_smithy_types::retry::RetryConfig;
use spotkeeper_core::cloud::{Action, Outcome};
use spotkeeper_core::ids::Device;
use spotkeeper_core::record::Record;
use spotkeeper_core::tags::Tags;

use crate::Error;
use crate::clients::Clients;
use crate::ec2::write_tags;
use crate::errors::within;

/// Makes each call once. A refusal then means that nothing was done, an empty pool costs one call, and
/// whether to try again is the planner's choice.
pub struct Executor(Clients);

impl Executor {
    pub fn new(config: &SdkConfig) -> Self {
        Self(Clients::new(config.to_builder().retry_config(RetryConfig::disabled()).build()))
    }

    /// A step holds its resource's lease, so calls that a recovery does not need get a short timeout.
    pub async fn perform(&self, action: &Action, record: &Record) -> Outcome {
        let outcome = match action {
            Action::PutParameter { .. }
            | Action::DeleteParameters { .. }
            | Action::RunScript { .. }
            | Action::ReleaseVolumes { .. } => {
                within(Duration::from_secs(2), self.send(action, record)).await
            }
            Action::PutRecord { .. }
            | Action::DeleteRecord { .. }
            | Action::Register { .. }
            | Action::Deregister { .. } => within(Duration::from_secs(5), self.send(action, record)).await,
            _ => self.send(action, record).await,
        };
        outcome.unwrap_or_else(Outcome::from)
    }

    async fn send(&self, action: &Action, record: &Record) -> Result<Outcome, Error> {
        match action {
            Action::Launch { token } => match record.ledger.intents.get(token) {
                Some(intent) => self.0.launch(token, &intent.order).await.map(Outcome::Launched),
                None => Ok(Outcome::NotTried),
            },
            Action::RunScript { instances } => match &record.revision {
                Some(revision) if record.ledger.is_unanswered(action) => {
                    self.0.run_script_unless_sent(revision, instances).await
                }
                Some(revision) => self.0.run_script(revision, instances).await,
                None => Ok(Outcome::NotTried),
            },
            Action::ReleaseVolumes { instance } => self.0.release_volumes(instance).await,
            // The Kubernetes adapter has these.
            Action::Cluster(_) => Ok(Outcome::NotTried),
            plain => Box::pin(self.change(plain)).await.map(|()| Outcome::Done),
        }
    }

    /// The actions whose reply says only whether they worked.
    async fn change(&self, action: &Action) -> Result<(), Error> {
        macro_rules! send {
            ($call:expr) => {
                drop($call.send().await?)
            };
        }
        let (aws, ec2) = (&self.0, self.0.ec2());
        match action {
            Action::CreateTemplate { token, machine, tags } => {
                aws.create_template(token, machine, tags).await?
            }
            Action::CreateVolume { token, zone, snapshot, ebs, unlisted_type, tags } => {
                aws.create_volume(token, zone, snapshot.as_ref(), (ebs, unlisted_type.as_ref()), tags)
                    .await?;
            }
            Action::CreateSnapshots { token, instance, with_root, left_out, tags } => {
                aws.create_snapshots(token, instance, *with_root, left_out, tags).await?
            }
            Action::CreateSnapshot { token, volume, tags } => {
                aws.create_snapshot(token, volume, tags).await?
            }
            Action::RegisterImage { token, snapshot, like, tags } => {
                aws.register_image(token, snapshot, like, tags).await?
            }

            Action::Tag { ids, tags } => self.tag(ids, tags).await?,
            Action::Untag { ids, keys } => self.untag(ids, keys).await?,
            Action::Release { ids, spare_keys, mark, keys } => {
                self.untag(ids, spare_keys).await?;
                self.tag(ids, mark).await?;
                self.untag(ids, keys).await?;
            }
            Action::SetSecurityGroups { instance, groups } => {
                let groups = groups.iter().map(String::from).collect();
                send!(ec2.modify_instance_attribute().instance_id(instance).set_groups(Some(groups)));
            }
            Action::SetSourceDestCheck { instance, enabled } => {
                let enabled = AttributeBooleanValue::builder().value(*enabled).build();
                send!(ec2.modify_instance_attribute().instance_id(instance).source_dest_check(enabled));
            }
            Action::ModifyInstance { instance, setting } => aws.modify_instance(instance, setting).await?,
            Action::SetInstanceProfile { instance, profile } => {
                aws.set_profile(instance, profile.as_deref()).await?
            }
            Action::KeepVolumes { instance, devices } => {
                let kept = devices.iter().map(kept_volume).collect();
                send!(
                    ec2.modify_instance_attribute()
                        .instance_id(instance)
                        .set_block_device_mappings(Some(kept))
                );
            }
            Action::KeepInterface { interface, attachment } => {
                let kept = NetworkInterfaceAttachmentChanges::builder()
                    .attachment_id(attachment)
                    .delete_on_termination(false);
                send!(
                    ec2.modify_network_interface_attribute()
                        .network_interface_id(interface)
                        .attachment(kept.build())
                );
            }
            Action::SetInterfacePublicIp { interface, enabled } => {
                let call = ec2.modify_network_interface_attribute().network_interface_id(interface);
                send!(call.associate_public_ip_address(*enabled));
            }
            Action::AttachVolume { volume, instance, device } => {
                send!(ec2.attach_volume().volume_id(volume).instance_id(instance).device(device));
            }
            Action::DetachVolume { volume, instance, force } => {
                send!(ec2.detach_volume().volume_id(volume).instance_id(instance).force(*force));
            }
            Action::ModifyVolume { volume, ebs } => aws.modify_volume(volume, ebs).await?,
            Action::ReplaceRoot { token, instance, volume } => {
                let call = ec2.create_replace_root_volume_task().client_token(token).instance_id(instance);
                send!(call.volume_id(volume).delete_replaced_root_volume(true));
            }
            Action::AssociateAddress { address, instance, interface } => {
                let call = ec2.associate_address().allocation_id(address).allow_reassociation(false);
                send!(match interface {
                    Some(interface) => call.network_interface_id(interface),
                    None => call.instance_id(instance),
                });
            }
            Action::DisassociateAddress { association } => {
                send!(ec2.disassociate_address().association_id(association))
            }
            Action::Register { balancer, instances, ports } => {
                aws.register(balancer, instances, ports).await?
            }
            Action::PutParameter { name, value } => aws.put_parameter(name, value).await?,
            Action::DeleteParameters { names } => aws.delete_parameters(names).await?,
            Action::PutRecord { name, record } => {
                aws.change_record(ChangeAction::Upsert, name, record).await?
            }
            Action::DeleteRecord { name, record } => {
                aws.change_record(ChangeAction::Delete, name, record).await?
            }

            Action::Deregister { balancer, instances, ports } => {
                aws.deregister(balancer, instances, ports).await?
            }
            Action::CancelRequest { request } => {
                send!(ec2.cancel_spot_instance_requests().spot_instance_request_ids(request))
            }
            Action::Terminate { instances } => {
                send!(
                    ec2.terminate_instances()
                        .set_instance_ids(Some(instances.iter().map(String::from).collect()))
                );
            }
            Action::DeleteVolume { volume } => send!(ec2.delete_volume().volume_id(volume)),
            Action::DeleteSnapshot { snapshot } => send!(ec2.delete_snapshot().snapshot_id(snapshot)),
            Action::DeregisterImage { image } => send!(ec2.deregister_image().image_id(image)),
            Action::DeleteInterface { interface } => {
                send!(ec2.delete_network_interface().network_interface_id(interface))
            }
            Action::DeleteTemplate { template } => {
                send!(ec2.delete_launch_template().launch_template_id(template))
            }
            Action::Launch { .. }
            | Action::RunScript { .. }
            | Action::ReleaseVolumes { .. }
            | Action::Cluster(_) => {}
        }
        Ok(())
    }

    async fn tag(&self, ids: &[String], tags: &Tags) -> Result<(), Error> {
        if !tags.is_empty() {
            self.0
                .ec2()
                .create_tags()
                .set_resources(Some(ids.into()))
                .set_tags(write_tags(tags))
                .send()
                .await?;
        }
        Ok(())
    }

    async fn untag(&self, ids: &[String], keys: &BTreeSet<String>) -> Result<(), Error> {
        // With no keys, EC2 would remove every tag.
        if !keys.is_empty() {
            let keys = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
            self.0.ec2().delete_tags().set_resources(Some(ids.into())).set_tags(Some(keys)).send().await?;
        }
        Ok(())
    }
}

fn kept_volume(device: &Device) -> InstanceBlockDeviceMappingSpecification {
    let ebs = EbsInstanceBlockDeviceSpecification::builder().delete_on_termination(false).build();
    InstanceBlockDeviceMappingSpecification::builder().device_name(device).ebs(ebs).build()
}
