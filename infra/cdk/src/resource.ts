import { CfnResource, Fn, Resource } from "aws-cdk-lib";
import type { Construct } from "constructs";

export interface InstallationOptions {
  /** The name that spotkeeper was deployed under. Defaults to `spotkeeper`. */
  readonly installation?: string;
}

/** Takes its properties once its children, which they name, exist. */
class CustomResource extends CfnResource {
  public readonly properties: Record<string, unknown> = {};

  protected override get cfnProperties(): Record<string, unknown> {
    return this.properties;
  }
}

/** What the four kinds share: one custom resource, served by an installation in the same account and Region. */
export abstract class SpotkeeperResource extends Resource {
  public readonly installation: string;
  /** Its id in spotkeeper, for the command. */
  public readonly resourceId: string;
  protected readonly resource: CfnResource;
  private readonly properties: Record<string, unknown>;

  protected constructor(scope: Construct, id: string, kind: string, options: InstallationOptions) {
    super(scope, id);
    this.installation = options.installation ?? "spotkeeper";
    const resource = new CustomResource(this, "Resource", { type: `Custom::${kind}` });
    this.resource = resource;
    this.resourceId = resource.ref;
    this.properties = resource.properties;
    this.properties.ServiceToken = Fn.importValue(`${this.installation}:ServiceToken`);
  }

  protected setProperties(properties: Record<string, unknown>): void {
    Object.assign(this.properties, properties);
  }
}
