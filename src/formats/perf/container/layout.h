/* The numbers of the perf.data container that <linux/perf_event.h> does not have. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */
#define PERF_PIPE_HEADER_BYTES 16
#define PERF_ATTR_BYTES 128 /* the most that perf 6.1 reads */
#define PERF_RECORD_MAX_BYTES 65528

/* Starts the copy of a recording's first features, between its attributes and its data. */
#define PERF_EARLY_MAGIC 0x44414548424c4143ULL /* "CALBHEAD" */

struct perf_section {
	uint64_t offset;
	uint64_t size;
};

struct perf_file_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_size; /* an attribute and the section of its ids */
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section event_types;
	uint64_t features[4];
};

/* Records that tools write, not the kernel. */
enum {
	RECORD_FIRST_OF_TOOLS = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_AUXTRACE_ERROR = 72,
	RECORD_THREAD_MAP = 73,
	RECORD_CPU_MAP = 74,
	RECORD_STAT_CONFIG = 75,
	RECORD_STAT = 76,
	RECORD_STAT_ROUND = 77,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
	RECORD_SIMPLEPERF_FIRST = 32768,
	RECORD_SIMPLEPERF_SPLIT = 32772,
	RECORD_SIMPLEPERF_SPLIT_END = 32773,
	RECORD_SIMPLEPERF_TRACING_DATA = 32777,
	RECORD_SIMPLEPERF_LAST = 33023,
};

enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEM = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_AUXTRACE = 18,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_CLOCKID = 23,
	FEATURE_COMPRESSED = 27,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_SIMPLEPERF_META_INFO = 129,
	FEATURE_HIPERF_SYMBOLS = 192,
	FEATURE_HIPERF_COMMAND = 193,
	FEATURE_HIPERF_TIME = 194,
	FEATURE_HIPERF_STACKS = 197,
	FEATURE_CALLBOARD = 200,
	FEATURE_COUNT = 256,
};

#define BUILD_ID_HAS_SIZE 0x8000 /* in the misc field of a build id entry */
#define SAMPLE_HIPERF_SERVER_PIDS (1ULL << 31)

/* perf names the kernel's mapping after the symbol at its start. */
#define KERNEL_MODULE "[kernel.kallsyms]"
#define KERNEL_MAPPING KERNEL_MODULE "_text"
