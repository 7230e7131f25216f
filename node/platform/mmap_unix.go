//go:build unix

package platform

import (
	"os"
	"syscall"
	"unsafe"
)

// MapFile maps the first size bytes of file for reading and writing, until the process ends. Every process that
// maps the file sees the same memory.
func MapFile(file *os.File, size int) (unsafe.Pointer, error) {
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	return unsafe.Pointer(unsafe.SliceData(memory)), os.NewSyscallError("mmap", err)
}
