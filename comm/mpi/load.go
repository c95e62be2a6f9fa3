//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/h5/h5/internal/errs"
)

// library is a loaded MPI.
type library struct {
	functions
	abi
	path    string
	exit    uintptr // of the C library
	lastTag int

	gate       sync.RWMutex // held during every call, and for ever from Finalize on
	serialized bool         // calls hold gate alone
}

// settings are made before the library loads, unless the user has made them.
var settings = map[string]string{
	// PSM would take over the signals that Go turns into panics.
	"HFI_NO_BACKTRACE":   "1",
	"IPATH_NO_BACKTRACE": "1",
	// Open MPI's vector code saturates sums of 8- and 16-bit integers, where its other code wraps around.
	"OMPI_MCA_op": "^avx",
	// Open MPI must not rewrite the gaps between the ranges that it writes.
	"OMPI_MCA_fbtl_posix_write_datasieving": "0",
	// Its aggregators never return from a write that fails. h5 gathers short runs itself.
	"OMPI_MCA_fcoll": "individual",
	// On NFS it would lock whole files, and so wait for ever for the lock that marks the writer. 3 locks ranges.
	"OMPI_MCA_fs_ufs_lock_algorithm": "3",
}

func load(l launcher) (*library, error) {
	for name, value := range settings {
		if _, set := os.LookupEnv(name); !set {
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
	}
	var failures []error
	for _, path := range candidates(l) {
		object, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return bind(path, object)
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("mpi: cannot load an MPI library; set H5_MPI_LIB to the launcher's:\n%w", errors.Join(failures...))
}

// candidates lists the libraries installed beside the launcher, and then bare names for the loader to find.
func candidates(l launcher) []string {
	if path := os.Getenv("H5_MPI_LIB"); path != "" {
		return []string{path}
	}
	var dirs, paths []string
	if dir := os.Getenv("OMPI_LIBDIR_LOC"); dir != "" {
		dirs = append(dirs, dir)
	}
	if prefix, ok := launcherPrefix(); ok {
		dirs = append(dirs, prefix+"/lib", prefix+"/lib64", prefix+"/lib/release")
	}
	for _, dir := range dirs {
		for _, name := range l.libraries {
			if path := filepath.Join(dir, name); unix.Access(path, unix.R_OK) == nil {
				paths = append(paths, path)
			}
		}
	}
	return append(paths, l.libraries...)
}

// launcherPrefix returns where the nearest ancestor process that is a launcher is installed.
func launcherPrefix() (string, bool) {
	daemons := []string{"hydra_pmi_proxy", "prte", "prted", "prterun", "orterun", "orted"}
	for pid := os.Getppid(); pid > 0; {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if slices.Contains(daemons, filepath.Base(program)) {
			return filepath.Dir(filepath.Dir(program)), true
		}
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, parent, _ := strings.Cut(string(text), "\nPPid:")
		if _, err := fmt.Sscan(parent, &pid); err != nil {
			break
		}
	}
	return "", false
}

func bind(path string, object uintptr) (*library, error) {
	var missing error
	symbol := func(name string) uintptr {
		address, err := purego.Dlsym(object, name)
		if err != nil && missing == nil {
			missing = fmt.Errorf("mpi: %s is not a library of MPI 3 or later: it lacks %s", path, name)
		}
		return address
	}
	l := &library{path: path, abi: newABI(familyOf(object), symbol), exit: symbol("exit")}
	for field, value := range reflect.ValueOf(&l.functions).Elem().Fields() {
		name := "MPI_" + field.Name
		value.Set(reflect.ValueOf(function{name, symbol(name)}))
	}
	return l, missing
}

func familyOf(object uintptr) int {
	if getVersion, err := purego.Dlsym(object, "MPI_Abi_get_version"); err == nil {
		var major, minor int32 // -1 from a library that has the function but not the ABI
		purego.SyscallN(getVersion, uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
		if major >= 1 {
			return standardABI
		}
	}
	if _, err := purego.Dlsym(object, "ompi_mpi_comm_world"); err == nil {
		return openMPIABI
	}
	return mpichABI
}

// keepSignals returns a function that puts back the signal handlers that are installed at present.
// MPI libraries install theirs without SA_ONSTACK, which Go needs, and even take SIGSEGV.
func keepSignals() (restore func()) {
	const signals, maskSize = 64, 8
	actions := new([signals + 1][4]uintptr) // the kernel's struct sigaction
	for signal := uintptr(1); signal <= signals; signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&actions[signal])), maskSize, 0, 0)
	}
	return func() {
		for signal := uintptr(1); signal <= signals; signal++ {
			if signal != 32 && signal != 33 { // these belong to the C library's threads
				_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&actions[signal])), 0, maskSize, 0, 0)
			}
		}
	}
}

// call runs f. Pointers converted in its argument list stay valid until it returns.
//
//go:uintptrescapes
func (l *library) call(f function, args ...uintptr) error {
	if l.serialized {
		l.gate.Lock()
		defer l.gate.Unlock()
	} else {
		l.gate.RLock()
		defer l.gate.RUnlock()
	}
	code, _, _ := purego.SyscallN(f.address, args...)
	if int32(code) == 0 {
		return nil
	}
	return l.explain(f, code)
}

var errTruncated = errors.New("message truncated")

func (l *library) explain(f function, code uintptr) error {
	var text [1024]byte
	var length, class int32
	purego.SyscallN(l.Error_string.address, code, uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(&length)))
	purego.SyscallN(l.Error_class.address, code, uintptr(unsafe.Pointer(&class)))
	if int(class) == l.errTruncate {
		return errTruncated
	}
	err := fmt.Errorf("%s: %s", f.name, strings.Join(strings.Fields(unix.ByteSliceToString(text[:])), " "))
	// ROMIO files most failures under MPI_ERR_IO, and gives their cause only in words.
	for _, errno := range l.errnos {
		if strings.Contains(strings.ToLower(err.Error()), errno.Error()) {
			return errs.New(errno, "%s: %w", f.name, errno)
		}
	}
	if errno, ok := l.errnos[int(class)]; ok {
		return errs.New(errno, "%w", err)
	}
	return err
}

// create calls a function whose last argument receives a handle or a number that is not negative.
//
//go:uintptrescapes
func (l *library) create(f function, args ...uintptr) (handle, error) {
	result := new(handle)
	err := l.finish(f, args, uintptr(unsafe.Pointer(result)))
	return *result, err
}

// finish calls f with one more argument.
//
//go:uintptrescapes
func (l *library) finish(f function, args []uintptr, last uintptr) error {
	return l.call(f, append(args, last)...)
}

// update calls a function whose one argument is the address of a handle.
func (l *library) update(f function, h handle) (handle, error) {
	err := l.call(f, uintptr(unsafe.Pointer(&h)))
	return h, err
}

// release frees an object that is no longer needed; a failure to do so changes no result.
func (l *library) release(f function, h handle) { _, _ = l.update(f, h) }

// commit makes a datatype usable.
func (l *library) commit(datatype handle, err error) (handle, error) {
	if err != nil {
		return 0, err
	}
	return l.update(l.Type_commit, datatype)
}
