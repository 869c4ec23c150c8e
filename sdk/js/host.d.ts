// The modules that the host provides.

declare module "fusebox:policy/log@1.0.0" {
  export function write(line: string): void;
}

declare module "fusebox:policy/workspace@1.0.0" {
  export function read(path: string): Uint8Array;
}
