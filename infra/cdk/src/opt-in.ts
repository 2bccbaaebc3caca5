// The tags by which a resource's owner lets spotkeeper use it.

import { Annotations, Stack, TagManager, Token } from "aws-cdk-lib";
import type { IConstruct } from "constructs";

import type { SpotkeeperResource } from "./resource";

/** That of `Tags.of(…).add`, which outranks a tag in a construct's props. */
const PRIORITY = 100;

function tagsOf(thing: IConstruct): TagManager | undefined {
  return TagManager.of(thing) ?? TagManager.of(thing.node.defaultChild ?? {});
}

function askForTag(user: SpotkeeperResource, thing: IConstruct, tag: string): void {
  const message = `This app cannot tag ${thing.node.path}. Give it the tag ${tag} before you deploy.`;
  Annotations.of(user).addWarningV2("spotkeeper:untagged", message);
}

/** Lets the installation use it. */
export function allow(user: SpotkeeperResource, thing: IConstruct): void {
  const tags = tagsOf(thing);
  if (tags) tags.setTag("spotkeeper:allow", user.installation, PRIORITY);
  else askForTag(user, thing, `spotkeeper:allow=${user.installation}`);
}

/** Lets the user's stack take it for its own, or attach to it. What that stack made itself needs no tag. */
export function entrust(user: SpotkeeperResource, thing: IConstruct): void {
  const [tags, name] = [tagsOf(thing), user.stack.stackName];
  if (tags && Stack.of(thing) === user.stack) return;
  // A nested stack has no name until it is deployed.
  if (!tags || Token.isUnresolved(name)) {
    askForTag(user, thing, `spotkeeper:adopt=${Token.isUnresolved(name) ? "<stack name>" : name}`);
    return;
  }
  const named = tags.tagValues()["spotkeeper:adopt"]?.split(" ") ?? [];
  tags.setTag("spotkeeper:adopt", [...new Set([...named, name])].join(" "), PRIORITY);
}
