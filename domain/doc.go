// Package domain writes and reads grids and particles that are spread over ranks. Packages splash,
// h5hut and openpmd add their names and attributes to it, and it also works on any h5.Dataset.
//
// Triples are (x,y,z), with x fastest in memory. HDF5 lists axes the other way round, so a size of
// (8,4,3) is the shape [3][4][8]. An unused axis has offset 0 and size 1.
//
//   - [Split], [Place] and [Offsets] give each rank its [Box].
//   - A [View] says which cells a buffer holds and which of them are ghosts; [Write] and [Read] move it.
//   - [Halo] refreshes ghosts from the neighbours, and [Dissolve] finds one writer for each shared cell.
//   - [WriteColumns] and [ReadColumns] keep a slice of structs as a dataset per field.
//   - An [Index] tells which particles came from which box.
//   - [ReadGrid] and [Select] answer a query from the [Piece]s of a record, in one file or in many [Files].
package domain
