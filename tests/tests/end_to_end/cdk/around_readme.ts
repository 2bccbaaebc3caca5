/* eslint-disable @typescript-eslint/no-unused-vars -- The README's lines use these. */
import { App, BootstraplessSynthesizer, Stack } from "aws-cdk-lib";
import { InstanceType, MachineImage, Vpc } from "aws-cdk-lib/aws-ec2";
import { StatefulNode } from "spotkeeper-cdk";

class DevStack extends Stack {
  public constructor(app: App) {
    super(app, "cdk-readme", { synthesizer: new BootstraplessSynthesizer() });
    const vpc = new Vpc(this, "Vpc");
    // README
  }
}

new DevStack(new App());
