//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"reflect"
	"syscall"

	"github.com/h5/h5/comm"
)

// handle is any MPI object. MPICH's are 32 bits wide, which a zeroed word holds on a little-endian machine.
type handle = uintptr

// status has room for the MPI_Status of every ABI.
type status [8]int32

// undefined is MPI_UNDEFINED, the same in every ABI.
const undefined = -32766

// The three binary interfaces, in the order that the tables below give their values.
const (
	mpichABI = iota
	standardABI
	openMPIABI
)

// abi holds the constants of mpi.h that this package uses.
type abi struct {
	world, self, infoNull, errorsReturn, byteType handle

	ops   [3]handle                   // by comm.Op
	types [reflect.Float64 + 1]handle // by kind

	anySource, typeShared, threadSerialized, threadMultiple, modeReadOnly, modeReadWrite, tagBoundKey int

	sourceField int // of a status
	errTruncate int
	errnos      map[int]syscall.Errno // by error class
}

// newABI takes Open MPI's handles, which are the addresses of its variables, from symbol.
func newABI(family int, symbol func(name string) uintptr) abi {
	object := func(mpich, standard handle, openMPI string) handle {
		if family == openMPIABI {
			return symbol("ompi_mpi_" + openMPI)
		}
		return [...]handle{mpich, standard}[family]
	}
	number := func(values ...int) int { return values[family] }
	a := abi{
		world:        object(0x44000000, 0x101, "comm_world"),
		self:         object(0x44000001, 0x102, "comm_self"),
		infoNull:     object(0x1c000000, 0x130, "info_null"),
		errorsReturn: object(0x54000001, 0x143, "errors_return"),
		byteType:     object(0x4c00010d, 0x247, "byte"),
		ops: [...]handle{
			comm.Sum: object(0x58000003, 0x21, "op_sum"),
			comm.Min: object(0x58000002, 0x22, "op_min"),
			comm.Max: object(0x58000001, 0x23, "op_max"),
		},
		types: [...]handle{
			reflect.Int8:    object(0x4c000137, 0x240, "int8_t"),
			reflect.Int16:   object(0x4c000238, 0x248, "int16_t"),
			reflect.Int32:   object(0x4c000439, 0x250, "int32_t"),
			reflect.Int64:   object(0x4c00083a, 0x258, "int64_t"),
			reflect.Uint8:   object(0x4c00013b, 0x241, "uint8_t"),
			reflect.Uint16:  object(0x4c00023c, 0x249, "uint16_t"),
			reflect.Uint32:  object(0x4c00043d, 0x251, "uint32_t"),
			reflect.Uint64:  object(0x4c00083e, 0x259, "uint64_t"),
			reflect.Float32: object(0x4c00040a, 0x210, "float"),
			reflect.Float64: object(0x4c00080b, 0x214, "double"),
		},
		anySource:        number(-2, -1, -1),
		typeShared:       number(1, 221, 0),
		threadSerialized: number(2, 2048, 2),
		threadMultiple:   number(3, 4096, 3),
		modeReadOnly:     number(2, 16, 2),
		modeReadWrite:    number(8, 32, 8),
		tagBoundKey:      number(0x64400001, 501, 0),
		sourceField:      number(2, 0, 0),
		errTruncate:      number(14, 15, 15),
		errnos: map[int]syscall.Errno{
			number(20, 20, 20): syscall.EACCES,
			number(32, 35, 35): syscall.EIO,
			number(36, 41, 41): syscall.ENOSPC,
			number(37, 42, 42): syscall.ENOENT,
			number(39, 44, 44): syscall.EDQUOT,
			number(40, 45, 45): syscall.EROFS,
		},
	}
	a.types[reflect.Int], a.types[reflect.Uint] = a.types[reflect.Int64], a.types[reflect.Uint64]
	return a
}

// function is an entry point of the library.
type function struct {
	name    string
	address uintptr
}

// functions are those that this package calls. Each is MPI_ followed by the name of its field.
type functions struct {
	Init_thread, Finalize, Abort, Error_string, Error_class, Alloc_mem, Free_mem function

	Comm_rank, Comm_size, Comm_dup, Comm_split, Comm_split_type, Comm_free, Comm_set_errhandler function
	Comm_get_attr, Comm_group, Group_translate_ranks, Group_free                                function

	Type_contiguous, Type_create_hindexed, Type_commit, Type_free function

	Isend, Issend, Irecv, Iprobe, Test, Get_count function

	Ibarrier, Ibcast, Ireduce, Iallreduce, Iscan, Iexscan                                  function
	Igather, Igatherv, Iallgather, Iallgatherv, Iscatter, Iscatterv, Ialltoall, Ialltoallv function

	Info_create, Info_set, Info_free function

	File_open, File_close, File_sync, File_get_size, File_set_view   function
	File_read_at, File_write_at, File_read_at_all, File_write_at_all function
}
