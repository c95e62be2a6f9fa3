// Package h5hut writes and reads the files of H5hut: steps that hold particles (H5Part) and fields
// (H5Block), with attributes and attachments. It keeps H5hut's names; docs/h5hut.md maps each call.
//
// Triples are (x,y,z), which H5hut calls (i,j,k), with x fastest in memory. Ranges are inclusive.
//
// All ranks make the calls that open, close, change the file, set a view or move data, and a fault
// on one is an error on all. Calls that only list or describe, attribute reads and region queries
// are local. A File belongs to one goroutine.
package h5hut
