package embedded

import "golang.org/x/sys/unix"

// networkFileSystem names the network file system that holds dir, if one does.
func networkFileSystem(dir string) string {
	const lustre, gpfs = 0x0bd00bd0, 0x47504653
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return ""
	}
	return map[uint32]string{
		unix.NFS_SUPER_MAGIC: "NFS", unix.CIFS_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB",
		unix.CEPH_SUPER_MAGIC: "CephFS", unix.AFS_SUPER_MAGIC: "AFS", lustre: "Lustre", gpfs: "GPFS",
	}[uint32(fs.Type)]
}
