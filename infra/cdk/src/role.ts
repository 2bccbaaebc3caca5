// The role of an instance.

import { Annotations } from "aws-cdk-lib";
import { CfnRole, type IRole, PolicyStatement } from "aws-cdk-lib/aws-iam";

import type { SpotkeeperResource } from "./resource";

/** spotkeeper may give an instance only a role under the installation's path, or one that it was deployed with. */
export function makePassable(user: SpotkeeperResource, role: IRole): void {
  const [own, path] = [role.node.defaultChild, `/${user.installation}/`];
  const actual = own instanceof CfnRole ? (own.path ??= path) : role.roleArn.split(":role")[1];
  if (!actual?.startsWith(path)) {
    const message = `${role.node.path} is not under ${path}. Allow it with \`spotkeeper deploy --pass-role\`.`;
    Annotations.of(user).addWarningV2("spotkeeper:passRole", message);
  }
}

/** What the SSM agent needs. `AmazonSSMManagedInstanceCore` would also let the guest read every parameter. */
export function ssmAgentStatement(): PolicyStatement {
  const channels = ["CreateControlChannel", "CreateDataChannel", "OpenControlChannel", "OpenDataChannel"];
  const messages = ["AcknowledgeMessage", "DeleteMessage", "FailMessage", "GetEndpoint", "GetMessages", "SendReply"];
  return new PolicyStatement({
    actions: [
      "ssm:UpdateInstanceInformation",
      ...channels.map((action) => `ssmmessages:${action}`),
      ...messages.map((action) => `ec2messages:${action}`),
    ],
    resources: ["*"],
  });
}
