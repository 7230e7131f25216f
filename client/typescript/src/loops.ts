import { ConflictError, NotFoundError } from "./errors.ts";
import { type Transport, computeBackoffMs, waitFor } from "./transport.ts";

/** Runs one read and conditional write after another, until one has no conflict or `retryForMs` has passed. */
export async function retryOnConflict<Result>(transport: Transport, signal: AbortSignal | undefined, runAttempt: () => Promise<() => Promise<Result>>) {
  const deadline = performance.now() + transport.retryForMs;
  for (let attempt = 0; ; attempt++) {
    const commit = await runAttempt(); // An error of the caller's transform is never retried.
    try {
      return await commit();
    } catch (error) {
      // A NotFoundError means that the key was removed after the read.
      const hasConflict = (error instanceof ConflictError || error instanceof NotFoundError) && !error.outcomeUnknown;
      if (!hasConflict || performance.now() > deadline) {
        throw error;
      }
    }
    await waitFor(computeBackoffMs(attempt), transport.combineSignal(signal));
  }
}

/** Yields the items of each page, and fetches a page only when the one before has been consumed. */
export async function* iteratePages<Page extends { nextPageToken?: string }, Item>(
  fetchPage: (pageToken: string | undefined) => Promise<Page | undefined>,
  getItems: (page: Page) => Item[],
): AsyncGenerator<Item> {
  for (let page = await fetchPage(undefined); page; page = page.nextPageToken ? await fetchPage(page.nextPageToken) : undefined) {
    yield* getItems(page);
  }
}
