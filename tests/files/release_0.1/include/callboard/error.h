/* How libcallboard reports failure. */
#ifndef CALLBOARD_ERROR_H
#define CALLBOARD_ERROR_H

#define CB_API __attribute__((visibility("default")))

/*
 * A function that can fail returns a negative errno value and fills in the caller's cb_error
 * with one line that names the cause. The line may quote untrusted bytes, such as a path.
 */
struct cb_error {
	char message[1024];
};

#endif
