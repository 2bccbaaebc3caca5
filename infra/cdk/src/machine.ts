import { Fn, type ITaggable, Lazy, TagManager, TagType } from "aws-cdk-lib";
import * as ec2 from "aws-cdk-lib/aws-ec2";
import * as iam from "aws-cdk-lib/aws-iam";
import type { Construct } from "constructs";

import { imageReference } from "./image";
import type { SpotRequestProperties } from "./properties";
import { type InstallationOptions, SpotkeeperResource } from "./resource";
import { makePassable, ssmAgentStatement } from "./role";
import { type Converted, optional, tagList } from "./values";

/** The properties for which `LaunchOptions` has the CDK's own types. */
export type Launched = "iamInstanceProfile" | "imageId" | "keyName" | "launchTemplate" | "securityGroupIds" | "userData";

export interface LaunchOptions extends InstallationOptions {
  readonly vpc: ec2.IVpc;
  /** Defaults to the private subnets, one in each zone. */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** Required unless `launchTemplate` or `importFrom` gives one. A "latest" image is read once, and then pinned. */
  readonly machineImage?: ec2.IMachineImage;
  /** A base for any EC2 option that has no property here. It then also gives the role and the security groups. */
  readonly launchTemplate?: ec2.ILaunchTemplate;
  /** Defaults to a new one. A role of this app that has no `path` is put under the installation's. */
  readonly role?: iam.IRole;
  /** In place of `role`. */
  readonly instanceProfile?: iam.IInstanceProfile;
  /** Defaults to a new one. */
  readonly securityGroup?: ec2.ISecurityGroup;
  /** For the new security group. Defaults to true. */
  readonly allowAllOutbound?: boolean;
  /** Defaults to an empty script for the image's operating system. */
  readonly userData?: ec2.UserData;
  readonly keyPair?: ec2.IKeyPair;
  /** Lets the SSM agent work, for Session Manager. A `shutdownScript` or a `mountPoint` turns it on. */
  readonly ssmSessionPermissions?: boolean;
}

type MachineProps = LaunchOptions &
  Pick<SpotRequestProperties, "importFrom" | "tags" | "volumes"> & { readonly shutdownScript?: string };

/** What requests, nodes and groups share: how their instances are launched. */
export abstract class Machine extends SpotkeeperResource implements ec2.IConnectable, iam.IGrantable, ITaggable {
  public readonly grantPrincipal: iam.IPrincipal;
  /** Undefined if it comes from an imported instance, or from a launch template of another app. */
  public readonly role?: iam.IRole;
  public readonly userData: ec2.UserData;
  public readonly tags: TagManager;
  protected readonly subnets: ec2.SelectedSubnets;
  protected readonly launch: Converted<SpotRequestProperties, Launched>;
  private readonly ownConnections?: ec2.Connections;
  /** The launch template, if this app defines it. */
  private readonly template?: ec2.LaunchTemplate;

  protected constructor(scope: Construct, id: string, kind: string, props: MachineProps) {
    super(scope, id, kind, props);
    const { vpc, machineImage, launchTemplate, importFrom } = props;
    if (!machineImage && !launchTemplate && importFrom === undefined) {
      throw new Error(`${this.node.path}: give machineImage, launchTemplate or importFrom`);
    }
    if (props.role && props.instanceProfile) throw new Error(`${this.node.path}: give role or instanceProfile, not both`);
    const inherits = launchTemplate !== undefined || importFrom !== undefined;
    this.template = launchTemplate instanceof ec2.LaunchTemplate ? launchTemplate : undefined;

    this.subnets = vpc.selectSubnets({ onePerAz: true, ...props.vpcSubnets });
    this.resource.node.addDependency(this.subnets.internetConnectivityEstablished);

    const newGroup = () => new ec2.SecurityGroup(this, "SecurityGroup", { vpc, allowAllOutbound: props.allowAllOutbound });
    const securityGroup = props.securityGroup ?? (inherits ? undefined : newGroup());
    this.ownConnections = securityGroup && new ec2.Connections({ securityGroups: [securityGroup] });

    const newRole = () => new iam.Role(this, "Role", { assumedBy: new iam.ServicePrincipal("ec2.amazonaws.com") });
    const role = props.instanceProfile ? undefined : (props.role ?? (inherits ? undefined : newRole()));
    const profile = props.instanceProfile ?? (role && new iam.InstanceProfile(this, "Profile", { role }));
    this.role = profile ? profile.role : this.template?.role;
    this.grantPrincipal = this.role ?? new iam.UnknownPrincipal({ resource: this });
    if (this.role) {
      makePassable(this, this.role);
      // Its policies must be there when the user data runs.
      this.resource.node.addDependency(this.role);
      const mounts = props.volumes?.some((volume) => volume.mountPoint !== undefined) ?? false;
      if (props.ssmSessionPermissions ?? (mounts || props.shutdownScript !== undefined)) {
        this.role.addToPrincipalPolicy(ssmAgentStatement());
      }
    }

    const image = machineImage?.getImage(this);
    this.userData = props.userData ?? this.template?.userData ?? image?.userData ?? ec2.UserData.forLinux();
    const empty = [ec2.UserData.forLinux().render(), ec2.UserData.forWindows().render()];
    this.tags = new TagManager(TagType.KEY_VALUE, this.resource.cfnResourceType, optional(props.tags, tagList));

    this.launch = {
      imageId: optional(image, imageReference),
      keyName: props.keyPair?.keyPairName,
      iamInstanceProfile: profile?.instanceProfileArn,
      launchTemplate: optional(launchTemplate, ({ launchTemplateId, launchTemplateName, versionNumber }) => ({
        ...(launchTemplateId === undefined ? { launchTemplateName } : { launchTemplateId }),
        version: versionNumber,
      })),
      securityGroupIds: Lazy.list(
        { produce: () => this.ownConnections?.securityGroups.map((group) => group.securityGroupId) },
        { omitEmpty: true },
      ),
      userData: Lazy.string({
        produce: () => {
          const script = this.userData.render();
          return this.userData === this.template?.userData || empty.includes(script) ? undefined : Fn.base64(script);
        },
      }),
    };
  }

  public get connections(): ec2.Connections {
    const connections = this.ownConnections ?? this.template?.connections;
    if (!connections) throw new Error(`${this.node.path}: its security groups are unknown here; give securityGroup`);
    return connections;
  }

  public addUserData(...commands: string[]): void {
    this.userData.addCommands(...commands);
  }

  public addSecurityGroup(securityGroup: ec2.ISecurityGroup): void {
    this.connections.addSecurityGroup(securityGroup);
  }

  public addToRolePolicy(statement: iam.PolicyStatement): void {
    this.grantPrincipal.addToPrincipalPolicy(statement);
  }

  protected override setProperties(properties: Record<string, unknown>): void {
    super.setProperties({ ...properties, Tags: this.tags.renderedTags });
  }
}
