package platform

import (
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

const errAddrInUse = windows.WSAEADDRINUSE

var ntdll = windows.NewLazySystemDLL("ntdll.dll")

// Pause suspends a process.
func Pause(p *os.Process) error { return callNTProcedure(p, "NtSuspendProcess") }

// Resume undoes one Pause.
func Resume(p *os.Process) error { return callNTProcedure(p, "NtResumeProcess") }

func callNTProcedure(p *os.Process, procedure string) error {
	return withHandle(p, windows.PROCESS_SUSPEND_RESUME, func(process windows.Handle) error {
		if status, _, _ := ntdll.NewProc(procedure).Call(uintptr(process)); status != 0 {
			return windows.NTStatus(status)
		}
		return nil
	})
}

func withHandle(p *os.Process, access uint32, use func(windows.Handle) error) error {
	process, err := windows.OpenProcess(access, false, uint32(p.Pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	return use(process)
}

func newChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}

// children is the job of StartChild. Its one handle closes when this process ends.
var children = sync.OnceValues(newJob)

// newJob returns a job whose processes end when its handle closes.
func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return job, err
}

func attachChild(p *os.Process) error {
	job, err := children()
	if err != nil {
		return err
	}
	return assignToJob(job, p)
}

func assignToJob(job windows.Handle, p *os.Process) error {
	return withHandle(p, windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, func(process windows.Handle) error {
		return windows.AssignProcessToJobObject(job, process)
	})
}

// syncDir has nothing to do: on Windows the rename is written through.
func syncDir(string) error { return nil }
