// Package openpmd writes and reads series of the openPMD standard, version 1.1: iterations that hold
// meshes and species of particles, with their units. docs/openpmd.md maps openPMD-api's calls to these.
//
// Shapes and per-axis attributes are in HDF5's order, slowest axis first, as the standard has them.
// Boxes and views are those of package domain, whose X is the last, fastest axis.
//
// All ranks of a series make the calls that open, close, write or read data, and a fault on one is
// an error on all. Calls that list or describe are local. A rank that wants to read on its own opens
// the series without a Comm. A Series and what it returns belong to one goroutine.
package openpmd
