import type { CfnEIP, IVolume } from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";

import { allow, entrust } from "./opt-in";
import {
  attributesOfStatefulNode,
  renderStatefulNodeProperties,
  type StatefulNodeAttributes,
  type StatefulNodeProperties,
  type StatefulNodeVolume,
} from "./properties";
import { type Served, Service, type ServiceOptions } from "./service";

export interface NodeVolume extends StatefulNodeVolume {
  /** An existing volume to adopt, in place of `volumeId`. */
  readonly volume?: IVolume;
}

export interface StatefulNodeProps extends ServiceOptions, Omit<StatefulNodeProperties, Served> {
  /** Data volumes. Instance-store disks need no entry. */
  readonly volumes?: readonly NodeVolume[];
  /** An Elastic IP that follows the node, in place of `elasticIpAllocationId`. */
  readonly elasticIp?: CfnEIP;
}

/** One machine whose disks and addresses follow it between Spot pools and On-Demand. */
export class StatefulNode extends Service {
  public readonly attributes: StatefulNodeAttributes;

  public constructor(scope: Construct, id: string, props: StatefulNodeProps) {
    super(scope, id, "StatefulNode", props);
    const volumes = props.volumes?.map(({ volume, ...entry }) => {
      if (!volume) return entry;
      allow(this, volume);
      entrust(this, volume);
      return { ...entry, volumeId: volume.volumeId };
    });
    if (props.elasticIp) allow(this, props.elasticIp);
    const elasticIpAllocationId = props.elasticIp?.attrAllocationId ?? props.elasticIpAllocationId;
    this.setProperties(renderStatefulNodeProperties({ ...props, ...this.service(props), volumes, elasticIpAllocationId }));
    this.attributes = attributesOfStatefulNode(this.resource);
  }

  /** The zone for a volume that is to be attached. The node must have only one. */
  public get availabilityZone(): string {
    const [zone, ...others] = this.subnets.availabilityZones;
    if (zone === undefined || others.length > 0) {
      throw new Error(`${this.node.path}: to have a volume attached, it needs vpcSubnets with one subnet`);
    }
    return zone;
  }
}
