#include "base/numbers.h"
#include "render/html/summary.h"

#define MAX_DATA_BYTES (8 * MIB)
#define MAX_CELLS 300000 /* more would not fit, or would make the page slow to filter */

/* What mk/export.mk makes of src/render/html/page. */
static const unsigned char page_html[] = {
#include "page.inc"
};

/* '<' is the only character that could end a script element, or start a comment in it. */
static const char LESS_THAN[] = "\\u003c";

static size_t escaped_size(const char *json)
{
	size_t size = 0;

	for (; *json; json++)
		size += *json == '<' ? strlen(LESS_THAN) : 1;
	return size;
}

static void write_escaped(const char *json, FILE *out)
{
	for (const char *end; (end = strchr(json, '<')); json = end + 1) {
		fwrite(json, 1, end - json, out);
		fputs(LESS_THAN, out);
	}
	fputs(json, out);
}

static bool complete(struct page *page)
{
	scoped(causes) struct causes causes = rank_causes(page->report);

	/* The path to a server's exit tells nothing. */
	return (causes.basis != BASIS_PATH || page_add_path(page)) &&
	       page_settle(page, correlator_totals(page->report->correlator)) &&
	       (page->answer = page_find_answer(page, &causes));
}

/* The most detailed summary that fits. */
static char *summarise(struct page *page, const char *damage)
{
	bool can_shrink = true;

	if (!complete(page))
		return NULL;
	do {
		if (page_cell_count(page) > MAX_CELLS && can_shrink)
			continue;

		json_auto_t *data = page_to_json(page, damage);
		char *json = json_dumps(data, JSON_COMPACT);

		if (!json || !can_shrink || escaped_size(json) <= MAX_DATA_BYTES)
			return json;
		free(json);
	} while (page_shrink(page, &can_shrink));
	return NULL;
}

int page_write(struct page *page, const char *damage, FILE *out, struct cb_error *err)
{
	scoped(free) char *json = summarise(page, damage);

	if (!json || page->report->ran_out_of_memory)
		return error_no_memory(err);
	fwrite(page_html, 1, sizeof(page_html), out);
	fputs("<script type=\"application/json\" id=\"data\">", out);
	write_escaped(json, out);
	fputs("</script>\n</html>\n", out);
	return 0;
}
