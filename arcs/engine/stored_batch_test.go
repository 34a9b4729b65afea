package engine

// Batch lets the tests of stored data see a batch's keys.
type Batch = batch
