import { App, BootstraplessSynthesizer, CfnOutput, Duration, RemovalPolicy, Size, Stack, Tags } from "aws-cdk-lib";
import * as ec2 from "aws-cdk-lib/aws-ec2";
import { ApplicationLoadBalancer } from "aws-cdk-lib/aws-elasticloadbalancingv2";
import { Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { SpotGroup, SpotRequest, StatefulNode, VolumeAttachment } from "spotkeeper-cdk";

const app = new App({ context: { "@aws-cdk/core:defaultCrossStackReferences": "strong" } });
const newStack = (name: string) => new Stack(app, name, { synthesizer: new BootstraplessSynthesizer() });
const main = newStack("cdk-main");
Tags.of(main).add("team", "storage");

const vpc = new ec2.Vpc(main, "Vpc", { maxAzs: 2 });
const machineImage = ec2.MachineImage.fromSsmParameter("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64", {
  os: ec2.OperatingSystemType.LINUX,
});
const instanceTypes = [ec2.InstanceType.of(ec2.InstanceClass.M6A, ec2.InstanceSize.LARGE)];
const volume = (stack: Stack, id: string, removalPolicy: RemovalPolicy, availabilityZone = "us-east-1b") =>
  new ec2.Volume(stack, id, { availabilityZone, size: Size.gibibytes(5), removalPolicy });

const elasticIp = new ec2.CfnEIP(main, "Address");
const database = new StatefulNode(main, "Database", {
  vpc,
  vpcSubnets: { subnets: vpc.publicSubnets.slice(1) },
  machineImage,
  instanceTypes,
  elasticIp,
  volumes: [
    { device: "/dev/sdf", volumeSize: 20, mountPoint: "/data" },
    { device: "/dev/sdg", volume: volume(main, "Adopted", RemovalPolicy.RETAIN) },
  ],
  strategy: { drainingTimeout: Duration.minutes(1) },
  schedules: [{ action: "recycle", at: new Date("2099-01-01T00:00:00Z") }],
  onDelete: { volumes: "delete" },
});
database.addUserData("dnf install -y postgresql15-server");
const queue = new Queue(main, "Queue");
queue.grantSendMessages(database);

const launchTemplate = new ec2.LaunchTemplate(main, "Template", {
  machineImage,
  role: new Role(main, "Own", { assumedBy: new ServicePrincipal("ec2.amazonaws.com") }),
  securityGroup: new ec2.SecurityGroup(main, "WebSecurityGroup", { vpc }),
  userData: ec2.UserData.forLinux(),
});
const web = new SpotGroup(main, "Web", {
  vpc,
  launchTemplate,
  instanceTypes,
  capacity: { minimum: 2, maximum: 4 },
  strategy: { drainingTimeout: Duration.seconds(1) },
});
web.addUserData("start-web");
queue.grantConsumeMessages(web);
const listener = new ApplicationLoadBalancer(main, "Balancer", { vpc }).addListener("Http", { port: 80 });
const targets = listener.addTargets("Targets", { port: 80, targets: [web] });
database.connections.allowFrom(web, ec2.Port.tcp(5432));

const worker = new SpotRequest(main, "Worker", { vpc, machineImage, instanceType: new ec2.InstanceType("t3.small") });
const scratch = volume(main, "ScratchVolume", RemovalPolicy.DESTROY, worker.availabilityZone);
new VolumeAttachment(main, "Attachment", { volume: scratch, target: worker, device: "/dev/sdf" });

const other = newStack("cdk-other");
new VolumeAttachment(other, "Logs", { volume: volume(other, "Volume", RemovalPolicy.RETAIN), target: database, device: "/dev/sdh" });

const imported = newStack("cdk-imported");
const existing = { vpcId: "vpc-0123456789abcdef0", availabilityZones: ["us-east-1a"], privateSubnetIds: ["subnet-0aaaaaaaaaaaaaaaa"] };
const server = new StatefulNode(imported, "Server", {
  vpc: ec2.Vpc.fromVpcAttributes(imported, "Vpc", existing),
  importFrom: "i-0123456789abcdef0",
  instanceTypes,
});

function mustThrow(reason: string, attempt: () => unknown): void {
  try {
    attempt();
  } catch (error) {
    if (String(error).includes(reason)) return;
  }
  throw new Error(`Nothing said: ${reason}`);
}
mustThrow("give securityGroup", () => server.connections);
const unused = new Stack(new App());
const twoZones = new StatefulNode(unused, "Node", { vpc: new ec2.Vpc(unused, "Vpc"), machineImage, instanceTypes });
const disk = volume(unused, "Disk", RemovalPolicy.RETAIN);
mustThrow("one subnet", () => new VolumeAttachment(unused, "It", { volume: disk, target: twoZones, device: "/dev/sdf" }));

const outputs = {
  Node: database.resourceId,
  Group: web.resourceId,
  Request: worker.resourceId,
  Ip: database.attributes.publicIp,
  Targets: targets.targetGroupArn,
  Scratch: scratch.volumeId,
};
for (const [id, value] of Object.entries(outputs)) new CfnOutput(main, id, { value });
