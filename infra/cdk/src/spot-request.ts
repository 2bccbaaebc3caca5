import type { InstanceType, ISubnet } from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";

import { type Launched, type LaunchOptions, Machine } from "./machine";
import {
  attributesOfSpotRequest,
  renderSpotRequestProperties,
  type SpotRequestAttributes,
  type SpotRequestProperties,
} from "./properties";

type Typed = Launched | "availabilityZone" | "instanceType" | "securityGroups" | "subnetId";

export interface SpotRequestProps extends LaunchOptions, Omit<SpotRequestProperties, Typed> {
  /** The one type to launch. */
  readonly instanceType: InstanceType;
}

/** One Spot instance, launched again after each interruption. It runs in the first of `vpcSubnets`. */
export class SpotRequest extends Machine {
  public readonly attributes: SpotRequestAttributes;
  private readonly subnet?: ISubnet;

  public constructor(scope: Construct, id: string, props: SpotRequestProps) {
    super(scope, id, "SpotRequest", props);
    const staysWhereItIs = props.importFrom !== undefined && props.vpcSubnets === undefined;
    this.subnet = staysWhereItIs ? undefined : this.subnets.subnets[0];
    const [instanceType, subnetId] = [props.instanceType.toString(), this.subnet?.subnetId];
    this.setProperties(renderSpotRequestProperties({ ...props, ...this.launch, instanceType, subnetId }));
    this.attributes = attributesOfSpotRequest(this.resource);
  }

  /** The zone for a volume that is to be attached. */
  public get availabilityZone(): string {
    if (!this.subnet) throw new Error(`${this.node.path}: to have a volume attached, it needs vpcSubnets`);
    return this.subnet.availabilityZone;
  }
}
