// Package splash reads and writes the files of libSplash (format 4.0): numbered iterations of grids
// and particles, in one file per iteration that all ranks share, or in one file per rank.
//
// A [Collector] stands for all four of libSplash's collectors. [OpenParallel] gives the parallel
// ones and [OpenSerial] the serial ones. Calls that move elements are generic functions, such as
// [WriteDomain] and [ReadDomain]; the rest are methods.
//
// Triples are (x,y,z), with x fastest in memory. An unused axis has offset 0 and size 1.
//
// # Ranks
//
// On a parallel collector all ranks make every call that writes, except [AppendAt], and every call
// that reads elements, except Part.Load. If one rank fails, all return an error that names it.
// Listing and reading attributes are local.
//
// # Commits
//
// An iteration is committed when another is first written to, and by Flush and Close.
package splash
