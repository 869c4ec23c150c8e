// The modules that the host provides.

declare module "fusebox:policy/log@1.1.0" {
  export function write(line: string): void;
}

declare module "fusebox:policy/notices@1.1.0" {
  export function send(rule: string, message: string): void;
}

declare module "fusebox:policy/workspace@1.1.0" {
  export function read(path: string): Uint8Array;
}
