import { Lazy } from "aws-cdk-lib";
import type { InstanceType } from "aws-cdk-lib/aws-ec2";
import type * as elb from "aws-cdk-lib/aws-elasticloadbalancing";
import * as elbv2 from "aws-cdk-lib/aws-elasticloadbalancingv2";

import { type Launched, type LaunchOptions, Machine } from "./machine";
import { allow } from "./opt-in";
import type { StatefulNodeProperties } from "./properties";
import type { Converted } from "./values";

/** The properties for which `ServiceOptions` has the CDK's own types. */
export type Served = Launched | "instanceTypes" | "onDemandInstanceType" | "preferredInstanceTypes" | "subnetIds";

type Balancers = Pick<StatefulNodeProperties, "loadBalancerNames" | "targetGroupArns">;

export interface ServiceOptions extends LaunchOptions {
  /** The types that may be launched. More types mean fewer interruptions. Give this or `instanceRequirements`. */
  readonly instanceTypes?: readonly InstanceType[];
  /** Those of `instanceTypes` to try first. */
  readonly preferredInstanceTypes?: readonly InstanceType[];
  /** The type for On-Demand instances. Defaults to any of `instanceTypes`. */
  readonly onDemandInstanceType?: InstanceType;
}

/** What nodes and groups share: a choice of pools, and a place behind load balancers. */
export abstract class Service
  extends Machine
  implements elbv2.IApplicationLoadBalancerTarget, elbv2.INetworkLoadBalancerTarget, elb.ILoadBalancerTarget
{
  private readonly targetGroupArns: string[] = [];
  private readonly loadBalancerNames: string[] = [];

  public attachToApplicationTargetGroup(targetGroup: elbv2.IApplicationTargetGroup): elbv2.LoadBalancerTargetProps {
    targetGroup.registerConnectable(this);
    return this.attachToTargetGroup(targetGroup);
  }

  public attachToNetworkTargetGroup(targetGroup: elbv2.INetworkTargetGroup): elbv2.LoadBalancerTargetProps {
    return this.attachToTargetGroup(targetGroup);
  }

  public attachToClassicLB(loadBalancer: elb.LoadBalancer): void {
    allow(this, loadBalancer);
    this.loadBalancerNames.push(loadBalancer.loadBalancerName);
  }

  private attachToTargetGroup(targetGroup: elbv2.ITargetGroup): elbv2.LoadBalancerTargetProps {
    allow(this, targetGroup);
    // No target turns healthy until a listener uses its group, and the stack waits for that.
    this.resource.node.addDependency(targetGroup.loadBalancerAttached);
    this.targetGroupArns.push(targetGroup.targetGroupArn);
    return { targetType: elbv2.TargetType.INSTANCE };
  }

  protected service(props: ServiceOptions & Balancers): Converted<StatefulNodeProperties, Served> & Balancers {
    const list = (given: readonly string[] | undefined, attached: string[]) =>
      Lazy.list({ produce: () => [...(given ?? []), ...attached] }, { omitEmpty: true });
    return {
      ...this.launch,
      subnetIds: this.subnets.subnetIds,
      instanceTypes: props.instanceTypes?.map(String),
      preferredInstanceTypes: props.preferredInstanceTypes?.map(String),
      onDemandInstanceType: props.onDemandInstanceType?.toString(),
      targetGroupArns: list(props.targetGroupArns, this.targetGroupArns),
      loadBalancerNames: list(props.loadBalancerNames, this.loadBalancerNames),
    };
  }
}
