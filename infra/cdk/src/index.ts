export type { LaunchOptions, Machine } from "./machine";
export type * from "./properties";
export type { InstallationOptions } from "./resource";
export type { Service, ServiceOptions } from "./service";
export * from "./spot-group";
export * from "./spot-request";
export * from "./stateful-node";
export * from "./volume-attachment";
