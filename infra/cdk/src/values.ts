// Conversions between props and a template's values.

/** Like `Pick`, but no key may be absent, so that spreading it always hides the prop of the same name. */
export type Converted<Properties, Name extends keyof Properties> = { readonly [It in Name & string]: Properties[It] };

export function optional<Given, Result>(
  value: Given | undefined,
  convert: (value: Given) => Result,
): Result | undefined {
  return value === undefined ? undefined : convert(value);
}

/** As a list, so that CloudFormation takes no key for an intrinsic function. */
export function tagList(tags: Readonly<Record<string, string>>): { Key: string; Value: string }[] {
  return Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
}
