#include "record/command.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/scoped.h"
#include "base/text.h"
#include "base/vec.h"
#include "scope/user.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	return access(path, X_OK) < 0 ? -errno : 0;
}

static int cannot_run(const char *name, int code, struct cb_error *err)
{
	bool is_missing = code == -ENOENT || code == -ENOTDIR;

	if (is_missing && !strchr(name, '/'))
		return error_set(
			err, -ENOENT,
			"no command named \"%s\" in PATH; check the name, or give its path", name);
	return error_set(err, is_missing ? -ENOENT : -ENOEXEC, "cannot run %s: %s; check %s", name,
			 error_describe(code),
			 is_missing ? "the path, and a script's #! line"
				    : "that it is a program, with execute permission");
}

/* Searched here, so that the recording starts with one exec and not with a row of failed ones. */
int find_program(const char *name, char path[PATH_MAX], struct cb_error *err)
{
	const char *folders = getenv("PATH") ?: DEFAULT_PATH;
	int failure = -ENOENT;

	if (strchr(name, '/')) {
		snprintf(path, PATH_MAX, "%s", name);
		failure = check_program(name);
		return failure ? cannot_run(name, failure, err) : 0;
	}
	for (const char *end = folders; *name && *end; folders = end + 1) {
		end = strchrnul(folders, ':');
		snprintf(path, PATH_MAX, "%.*s%s/%s", (int)(end - folders), folders,
			 end == folders ? "." : "", name);

		int rc = check_program(path);

		if (!rc)
			return 0;
		if (rc == -EACCES)
			failure = rc;
	}
	return cannot_run(name, failure, err);
}

typedef VEC(char *) string_list;

static void cleanup_strings(string_list *strings)
{
	vec_for_each(string, strings)
		free(*string);
	vec_deinit(strings);
}

static bool add_variable(string_list *list, const char *prefix, const char *value)
{
	char *variable;

	return vec_reserve(list, 1) && asprintf(&variable, "%s%s", prefix, value) >= 0 &&
	       vec_push(list, variable);
}

/* Ours, with the account's own HOME, USER and LOGNAME. */
static bool build_environment(string_list *list, const struct user *user)
{
	for (char **variable = environ; *variable; variable++)
		if (!starts_with(*variable, "HOME=") && !starts_with(*variable, "USER=") &&
		    !starts_with(*variable, "LOGNAME=") && !add_variable(list, "", *variable))
			return false;
	return add_variable(list, "HOME=", user->home) && add_variable(list, "USER=", user->name) &&
	       add_variable(list, "LOGNAME=", user->name) && vec_push(list, NULL);
}

static void leave_terminal(void)
{
	scoped(fd) int null = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(null, fd);
}

static _Noreturn void run_child(int channel, const char *path, char *const *argv,
				char *const *environment, const struct user *user)
{
	int code = user ? user_become(user) : 0;
	char go;

	if (write(channel, &code, sizeof(code)) > 0 && !code && read(channel, &go, 1) == 1) {
		execvpe(path, argv, environment);
		code = -errno;
		send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(code == -ENOENT ? 127 : 126);
}

/* What the child sends next: 0 when it is ready or has exec'd, or a negative errno. */
static int read_child_status(const struct command *command)
{
	int code = 0;

	return TEMP_FAILURE_RETRY(read(command->channel, &code, sizeof(code))) == sizeof(code)
		       ? code
		       : 0;
}

int command_init(struct command *command, char *const *argv, const char *user_name,
		 bool hides_terminal, struct cb_error *err)
{
	__attribute__((cleanup(user_deinit))) struct user user = {};
	scoped(strings) string_list environment = {};
	char path[PATH_MAX];
	int ends[2];

	*command = (struct command){ .pidfd = -1, .channel = -1, .name = argv[0] };
	TRY(find_program(argv[0], path, err));
	if (user_name && user_resolve(user_name, &user, err) < 0)
		return -EINVAL;
	if (user_name && !build_environment(&environment, &user))
		return error_no_memory(err);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "create a channel to the command");

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		if (hides_terminal)
			leave_terminal();
		run_child(ends[1], path, argv, user_name ? environment.items : environ,
			  user_name ? &user : NULL);
	}
	command->channel = ends[0];
	close(ends[1]);
	if (pid < 0)
		return error_errno(err, "fork");
	command->pid = pid;
	command->pidfd = syscall(SYS_pidfd_open, pid, 0);
	if (command->pidfd < 0)
		return error_errno(err, "open the command's process");

	int code = read_child_status(command);

	return code ? error_system(err, code, "become user %s (--user needs root)", user_name) : 0;
}

void command_deinit(struct command *command)
{
	cleanup_fd(&command->channel);
	cleanup_fd(&command->pidfd);
	command_wait(command, !command->is_released);
}

int command_release(struct command *command, struct cb_error *err)
{
	command->is_released = true;
	send(command->channel, "", 1, MSG_NOSIGNAL);

	int code = read_child_status(command);

	return code ? cannot_run(command->name, code, err) : 0;
}

int command_wait(struct command *command, bool blocks)
{
	int status;

	if (!command->pid)
		return -ECHILD;

	pid_t ended = TEMP_FAILURE_RETRY(waitpid(command->pid, &status, blocks ? 0 : WNOHANG));

	if (ended <= 0)
		return ended ? -errno : -EAGAIN;
	command->pid = 0;
	return status;
}
