/* Calls getppid 50 times through a template, an operator and an inlined method. */
#include <unistd.h>

namespace store
{
template <typename T> struct Journal {
	__attribute__((always_inline)) T parent() const
	{
		return getppid(); // the call in parent
	}

	__attribute__((noinline)) T operator()(T bias) const
	{
		return parent() + bias; // the call in the operator
	}
};

__attribute__((noinline)) long commit(const Journal<long> &journal, long bias)
{
	return journal(bias) / 3;
}
} // namespace store

int main()
{
	for (int i = 0; i < 50; i++)
		store::commit(store::Journal<long>(), i);
	return 0;
}
