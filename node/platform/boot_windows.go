package platform

import (
	"strconv"

	"golang.org/x/sys/windows/registry"
)

// readBootID is the count of boots that Windows keeps. The time of the boot would move with the clock.
func readBootID() (string, error) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE,
		`SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`, registry.QUERY_VALUE)
	if err != nil {
		return "", err
	}
	defer key.Close()
	boots, _, err := key.GetIntegerValue("BootId")
	return strconv.FormatUint(boots, 10), err
}
