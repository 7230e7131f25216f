package memlimit

// MinLimitBytes is the smallest limit that `playshard serve` accepts. It covers the pools of an Account and
// one cache, each at its minimum size and full.
const MinLimitBytes = 128 << 20
