/*
 * fuse_server FOLDER FILE UID HANG: mounts FOLDER as that user would, with FILE in it as "program".
 * While the file HANG exists, no request is answered.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

static int file;
static const char *hang_path;

static void hang(void)
{
	while (access(hang_path, F_OK) == 0)
		usleep(20000);
}

static int get_status(const char *path, struct stat *status, struct fuse_file_info *info)
{
	hang();
	status->st_mode = S_IFDIR | 0755;
	if (strcmp(path, "/") == 0)
		return 0;
	return strcmp(path, "/program") == 0 ? fstat(file, status) : -ENOENT;
}

static int open_file(const char *path, struct fuse_file_info *info)
{
	hang();
	info->keep_cache = 1;
	return 0;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *info)
{
	hang();
	return pread(file, bytes, size, offset);
}

static int describe(const char *path, struct statvfs *system)
{
	hang();
	return 0;
}

int main(int argc, char **argv)
{
	struct fuse_operations operations = {
		.getattr = get_status, .open = open_file, .read = read_file, .statfs = describe
	};
	int device = open("/dev/fuse", O_RDWR);
	char text[128];

	if (argc != 5)
		return 2;
	file = open(argv[2], O_RDONLY);
	hang_path = argv[4];
	snprintf(text, sizeof(text), "fd=%d,rootmode=40000,user_id=%s,group_id=%s", device, argv[3],
		 argv[3]);
	if (file < 0 || mount("test", argv[1], "fuse", MS_NOSUID | MS_NODEV, text) < 0)
		return 1;
	puts("ready");
	fflush(stdout);
	snprintf(text, sizeof(text), "/dev/fd/%d", device);
	return fuse_main(3, ((char *[]){ argv[0], "-f", text, NULL }), &operations, NULL);
}
