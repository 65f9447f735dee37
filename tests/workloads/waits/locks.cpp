// Threads contend for a std::mutex and a std::shared_mutex, and one waits for work.
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

struct shop {
	static inline std::mutex inventory;
	static inline std::shared_mutex routes;
};

__attribute__((noinline)) void restock()
{
	std::lock_guard guard(shop::inventory);
	std::this_thread::sleep_for(5ms);
}

__attribute__((noinline)) void reroute()
{
	std::unique_lock guard(shop::routes);
	std::this_thread::sleep_for(5ms);
}

int main()
{
	std::vector<std::thread> threads;

	std::thread([] {
		std::mutex mutex;
		std::unique_lock guard(mutex);
		std::condition_variable().wait(guard, [] { return false; });
	}).detach();
	for (int i = 0; i < 6; i++)
		threads.emplace_back([i] {
			for (int round = 0; round < 10; round++)
				(i % 2 ? restock : reroute)();
		});
	for (auto &thread : threads)
		thread.join();
}
