package platform

import (
	"os"
	"syscall"
	"unsafe"
)

// MapFile maps the first size bytes of file for reading and writing, until the process ends. Every process that
// maps the file sees the same memory.
func MapFile(file *os.File, size int) (unsafe.Pointer, error) {
	mapping, err := syscall.CreateFileMapping(syscall.Handle(file.Fd()), nil, syscall.PAGE_READWRITE, 0, uint32(size), nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateFileMapping", err)
	}
	defer func() { _ = syscall.CloseHandle(mapping) }() // The view keeps the mapping open.
	address, err := syscall.MapViewOfFile(mapping, syscall.FILE_MAP_WRITE, 0, 0, uintptr(size))
	return unsafe.Add(nil, address), os.NewSyscallError("MapViewOfFile", err)
}
