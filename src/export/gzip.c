#include "export/gzip.h"

#include "base/numbers.h"

int gzip_open(FILE *file, gzFile *out, struct cb_error *err)
{
	scoped(fd) int fd = fflush(file) == 0 ? dup(fileno(file)) : -1;

	/* The data repeats itself so much that the fastest level loses little. */
	if (fd < 0 || !(*out = gzdopen(fd, "wb1")))
		return error_errno(err, "write");
	fd = -1;
	gzbuffer(*out, 128 * KIB);
	return 0;
}

int gzip_close(gzFile stream, struct cb_error *err)
{
	int status;

	gzerror(stream, &status);
	return gzclose(stream) == Z_OK && status == Z_OK ? 0 : error_errno(err, "write");
}
