// The types of each route's request and response, derived from the generated ones.
import type { components, paths } from "./openapi.ts";

export type Schemas = components["schemas"];
export type Method = "get" | "post" | "put" | "patch" | "delete";

type UniversePath = "/cloud/v2/universes/{universe}";
type RemovePrefix<Path> = Path extends `${UniversePath}${infer Rest}` ? Rest : never;

/** A path of openapi.yaml, after the universe. */
export type Route = RemovePrefix<keyof paths>;

type Operation<R extends Route, M extends Method> = NonNullable<paths[`${UniversePath}${R}`][M]>;
type JSONContent<T> = T extends { content: { "application/json": infer Content } } ? Content : undefined;
type QueryOf<O> = O extends { parameters: { query?: infer Query } } ? Query : never;
type BodyOf<O> = O extends { requestBody?: infer Body } ? JSONContent<NonNullable<Body>> : never;
type SuccessOf<O> = O extends { responses: { 200: infer Success } } ? JSONContent<Success> : never;

export interface RouteInput<R extends Route, M extends Method> {
  /** The values of the route's placeholders. */
  path?: Partial<Record<"name" | "id" | "scope" | "key", string>>;
  query?: QueryOf<Operation<R, M>>;
  body?: BodyOf<Operation<R, M>>;
}

export type RouteOutput<R extends Route, M extends Method> = SuccessOf<Operation<R, M>>;
