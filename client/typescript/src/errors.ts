import type { components } from "./openapi.ts";

export type ErrorBody = components["schemas"]["Error"];
export type ErrorCode = components["schemas"]["Code"] | "UNAUTHENTICATED";
export type ErrorDetail = Partial<components["schemas"]["Detail"]>;

/** A call that the cluster rejected or could not complete. */
export class PlayshardError extends Error {
  readonly code: ErrorCode;
  /** The engine's status (`reason`), and the limit, partition and key if the failure has them. */
  readonly detail: ErrorDetail;
  /** The write may have been applied. If this is false, it was not. */
  outcomeUnknown: boolean;
  /** The time until a request limit admits the call. */
  retryAfterMs: number | undefined;

  constructor(code: ErrorCode, message: string, detail: ErrorDetail = {}, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
    this.detail = detail;
    this.outcomeUnknown = detail.outcomeUnknown ?? false;
  }
}

/** An argument is invalid, or the stored data does not allow the call. */
export class InvalidRequestError extends PlayshardError {}
/** The API key is invalid, or lacks the permission or the universe. */
export class AccessDeniedError extends PlayshardError {}
/** Something that the call requires does not exist. A get of an absent key returns undefined instead. */
export class NotFoundError extends PlayshardError {}
/** The key exists, its etag differs, or a lock is no longer held. */
export class ConflictError extends PlayshardError {}
/** A request, memory, item or storage limit rejected the call. */
export class LimitError extends PlayshardError {}
/** No node completed the call within `retryForMs`. */
export class UnavailableError extends PlayshardError {}

const errorClasses: Partial<Record<ErrorCode, typeof PlayshardError>> = {
  INVALID_ARGUMENT: InvalidRequestError,
  FAILED_PRECONDITION: InvalidRequestError,
  UNAUTHENTICATED: AccessDeniedError,
  PERMISSION_DENIED: AccessDeniedError,
  NOT_FOUND: NotFoundError,
  ALREADY_EXISTS: ConflictError,
  ABORTED: ConflictError,
  RESOURCE_EXHAUSTED: LimitError,
  UNAVAILABLE: UnavailableError,
  CANCELLED: UnavailableError,
};

export function createError(body: ErrorBody, retryAfterMs?: number): PlayshardError {
  const detail = body.details[0];
  // Open Cloud reports an existing data-store entry as an invalid argument.
  const code = detail?.cause === "ALREADY_EXISTS" ? "ALREADY_EXISTS" : body.code;
  const error = new (errorClasses[code] ?? PlayshardError)(code, body.message, detail);
  error.retryAfterMs = retryAfterMs;
  return error;
}

/** A rejection handler that turns a NotFoundError into undefined. */
export function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof NotFoundError)) {
    throw error;
  }
}
