// Package robusttest holds the tests that point h5 at damaged files, misuse it, and put it in the
// situations that have broken other libraries. docs/reliability.md says which test holds what.
//
// Three variables make the tests longer:
//
//	H5_TEST_MUTATIONS=100000  how many damaged files to try; FIRST+COUNT picks a range
//	H5_TEST_SOAK=15m          how long to soak
//	H5_TEST_HUGE=1            transfers of 2 GiB at that size, in about 5 GiB of memory
package robusttest
