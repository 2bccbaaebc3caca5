import { Stack, Token } from "aws-cdk-lib";
import type { IInstance, IVolume } from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";

import { allow, entrust } from "./opt-in";
import {
  attributesOfVolumeAttachment,
  renderVolumeAttachmentProperties,
  type VolumeAttachmentAttributes,
  type VolumeAttachmentProperties,
} from "./properties";
import { type InstallationOptions, SpotkeeperResource } from "./resource";
import type { SpotRequest } from "./spot-request";
import type { StatefulNode } from "./stateful-node";

type Typed = "instanceId" | "target" | "volumeId";

export interface VolumeAttachmentProps extends InstallationOptions, Omit<VolumeAttachmentProperties, Typed> {
  readonly volume: IVolume;
  /** A request or a node, followed from instance to instance, or an instance that spotkeeper does not manage. */
  readonly target: SpotRequest | StatefulNode | IInstance;
}

/** One volume, attached to whichever instance its target has. */
export class VolumeAttachment extends SpotkeeperResource {
  public readonly attributes: VolumeAttachmentAttributes;

  public constructor(scope: Construct, id: string, props: VolumeAttachmentProps) {
    const { volume, target } = props;
    const isManaged = "resourceId" in target;
    super(scope, id, "VolumeAttachment", { installation: isManaged ? target.installation : undefined, ...props });
    allow(this, volume);
    if (isManaged) {
      // The target is launched before the attachment exists, so only its subnet can put it in the volume's zone.
      const zones = [target.availabilityZone, volume.availabilityZone];
      if (zones[0] !== zones[1] && !zones.some((zone) => Token.isUnresolved(zone))) {
        throw new Error(`${this.node.path}: the target and the volume are in ${zones.join(" and ")}`);
      }
      entrust(this, target);
      // A delete of the stack must end the instance before it deletes the volume.
      if (Stack.of(volume) === Stack.of(target)) target.node.defaultChild?.node.addDependency(volume);
    } else {
      allow(this, target);
    }
    const destination = isManaged ? { target: target.resourceId } : { target: undefined, instanceId: target.instanceId };
    this.setProperties(renderVolumeAttachmentProperties({ ...props, volumeId: volume.volumeId, ...destination }));
    this.attributes = attributesOfVolumeAttachment(this.resource);
  }
}
