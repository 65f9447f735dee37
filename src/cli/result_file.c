#include "cli/result_file.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "store/file.h"

static struct result_file *volatile drafts;

static void remove_drafts(int signal)
{
	for (const struct result_file *file = drafts; file; file = file->next)
		unlink(file->draft_path);
	raise(signal);
}

static void watch(struct result_file *file)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction action = { .sa_handler = remove_drafts, .sa_flags = (int)SA_RESETHAND };
	struct sigaction before;

	file->next = drafts;
	drafts = file;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
			sigaction(signals[i], &action, NULL);
	signal(SIGXFSZ, SIG_IGN);
}

static bool is_input(const char *path, const char *input_path)
{
	struct stat input, output;
	int rc = strcmp(input_path, "-") ? stat(input_path, &input) : fstat(STDIN_FILENO, &input);

	return rc == 0 && stat(path, &output) == 0 && S_ISREG(output.st_mode) &&
	       input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

int result_file_open(struct result_file *file, const char *path, const char *input_path,
		     struct cb_error *err)
{
	struct stat entry;

	file->path = path;
	if (!strcmp(path, "-")) {
		file->stream = stdout;
		return 0;
	}
	if (is_input(path, input_path))
		return error_set(err, -EINVAL, "%s is the recording itself; name another file",
				 path);
	if (lstat(path, &entry) < 0 || S_ISREG(entry.st_mode)) {
		if (asprintf(&file->draft_path, "%s.part%d", path, getpid()) < 0) {
			file->draft_path = NULL;
			return error_no_memory(err);
		}
		watch(file);
	}

	int rc = output_text_create(file->draft_path ?: path, EXISTING_IS_KEPT, &file->stream, err);

	return rc < 0 && file->draft_path ? error_system(err, rc, "cannot create %s", path) : rc;
}

int result_file_commit(struct result_file *file, struct cb_error *err)
{
	if (file->stream == stdout)
		return 0;
	if (fflush(file->stream) != 0 || ferror(file->stream) || fclose(move(file->stream)) != 0 ||
	    (file->draft_path && rename(file->draft_path, file->path) < 0))
		return error_errno(err, "cannot write %s", file->path);
	return 0;
}

/* Scopes end in the reverse of the order in which their files were opened. */
void cleanup_result_file(struct result_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (!file->draft_path)
		return;
	unlink(file->draft_path);
	drafts = file->next;
	free(file->draft_path);
}
