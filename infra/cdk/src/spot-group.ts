import type { IMachineImage } from "aws-cdk-lib/aws-ec2";
import type { Construct } from "constructs";

import { imageReference } from "./image";
import {
  attributesOfSpotGroup,
  renderSpotGroupProperties,
  type SpotGroupAttributes,
  type SpotGroupImages,
  type SpotGroupProperties,
} from "./properties";
import { type Served, Service, type ServiceOptions } from "./service";
import { optional } from "./values";

export interface SpotGroupProps extends ServiceOptions, Omit<SpotGroupProperties, Served | "images"> {
  /** Beside `machineImage`, an image for the types of the other architecture. */
  readonly images?: Readonly<Partial<Record<keyof SpotGroupImages, IMachineImage>>>;
}

/** A fleet that is spread over pools, and holds its size through interruptions and bad deploys. */
export class SpotGroup extends Service {
  public readonly attributes: SpotGroupAttributes;

  public constructor(scope: Construct, id: string, props: SpotGroupProps) {
    super(scope, id, "SpotGroup", props);
    const reference = (image?: IMachineImage) => optional(image?.getImage(this), imageReference);
    const images = optional(props.images, ({ arm64, x86_64 }) => ({ arm64: reference(arm64), x86_64: reference(x86_64) }));
    this.setProperties(renderSpotGroupProperties({ ...props, ...this.service(props), images }));
    this.attributes = attributesOfSpotGroup(this.resource);
  }
}
