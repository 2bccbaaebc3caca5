import { CfnParameter, Reference, Tokenization } from "aws-cdk-lib";
import type { MachineImageConfig } from "aws-cdk-lib/aws-ec2";

/**
 * The CDK reads a "latest" image anew at each deployment, which would replace a request, roll a group and be refused by
 * a node that keeps its root. Given the parameter's name, spotkeeper reads it once and pins the result.
 */
export function imageReference({ imageId }: MachineImageConfig): string {
  const token = Tokenization.reverseString(imageId).firstToken;
  const source = token && Reference.isReference(token) ? token.target : undefined;
  const name: unknown = source instanceof CfnParameter ? source.default : undefined;
  return typeof name === "string" && name.startsWith("/aws/service/") ? `resolve:ssm:${name}` : imageId;
}
