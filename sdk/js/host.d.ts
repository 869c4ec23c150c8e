// The modules that the host provides.

declare module "fusebox:policy/ledger@1.1.0" {
  type Scope = "project" | "user" | `label:${string}`;
  export function add(scope: Scope, name: string, amount: number): void;
  export function reset(scope: Scope, name: string): void;
  export function total(scope: Scope, name: string, since: bigint): bigint;
  export function spent(scope: Scope, since: bigint): { usd: number; unpricedTokens: bigint };
}

declare module "fusebox:policy/log@1.1.0" {
  export function write(line: string): void;
}

declare module "fusebox:policy/notices@1.1.0" {
  export function send(rule: string, message: string): void;
}

declare module "fusebox:policy/workspace@1.1.0" {
  export function read(path: string): Uint8Array;
}
