// Package crashtest holds tests, through the public API alone, of what a commit promises: seeded
// histories of edits are replayed, interrupted in every way, and compared with a plain model by h5
// and by libhdf5.
//
// The flag -scale multiplies the number of histories, power cuts and kills.
package crashtest
