// Package h5 reads and writes HDF5 files, from one goroutine or from many ranks at once.
//
// [Create] and [Open] return a [File], the only handle that needs closing. A file is a tree of
// [Group] and [Dataset] objects, each with attributes. Elements move between a dataset and a Go
// slice through [Dataset.Read] and [Dataset.Write]; package space selects which, and package dtype
// says how they are stored.
//
// # Commits
//
// The file on disk is valid at every instant. [File.Flush] and [File.Close] publish everything
// since the last of them, and what they have published survives a kill, a full disk and a power cut.
// Overwriting contiguous data that was already published is the exception: it happens in place.
//
// # Ranks
//
// On a file opened with [Parallel], Create, Open, Flush, Close, Append and every call that changes
// structure are made by all ranks, in the same order and with the same arguments. Opening an object
// and reading metadata are local, and transfers are independent unless an option says otherwise.
// Ranks that disagree get [ErrMismatch] at their next collective call, and nothing hangs.
//
// # Goroutines
//
// All handles are safe for concurrent use. With more than one rank, the caller orders the structural
// and collective calls.
package h5
