#include "config/budgets.h"
#include "config/budgets_writer.h"
#include "tests/unit/files.h"

static const char clean[] = "nlp=12.5 nlp/évals=3 vision=40 ";

/* The file's budgets as one line, or the error. */
static void assert_reads(const char *path, const char *expected)
{
    struct arena arena = {0};
    struct buffer line = {0};
    struct error error;
    const struct budget_weight *budgets;
    size_t count;
    if (budgets_read(path, &budgets, &count, &arena, &error)) {
        for (size_t i = 0; i < count; i++)
            buffer_printf(&line, "%s=%s ", budgets[i].budget,
                          show_decimal(budgets[i].weight, WEIGHT_ONE).text);
        assert_string_equal(buffer_text(&line), expected);
    } else {
        assert_contains(error.message, expected);
    }
    buffer_close(&line);
    arena_close(&arena);
}

static void test_tables_as_they_are_saved(void **state)
{
    (void)state;
    static const char *const tables[] = {
        "budget,weight\nnlp,12.5\nnlp/évals,3\nvision,40",
        "\xef\xbb\xbf\"budget\",\"weight\"\r\n\"nlp\",\"12,5\"\r\nnlp/évals,3\r\nvision,40\r\n",
        "budget,weight\rnlp,12.5\rnlp/\xe9vals,3\rvision,40\r",
        "sep=;\nBudget;Weight\nnlp;12,5\nnlp/évals;3\nvision;40\n",
        "budget\tweight\nnlp\t12.5%\nnlp/évals\t3\nvision\t40 %\n",
        "budget,weight\nnlp,12.5\nnlp/e\u0301vals,3\nvision,40",
        "budget|weight\nnlp|12.5\nnlp/évals|3\nvision|4e1\n",
        ("Next \"year\"'s budgets, draft\n\n;;\n WEIGHT ;note; budget\u00a0\n"
         "12,5;\"two\nlines\"; nlp \n;;\n3;;nlp / évals\n\n40;a, b;vision;;\n"),
        "budget,weight\nnlp,12.5\nnlp/évals,3\nbudget,weight\nvision,40\nTotal,52.5\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        assert_reads(file_of("b.csv", tables[i]), clean);
}

static void test_utf16_with_or_without_a_mark(void **state)
{
    (void)state;
    static const uint16_t text[] =
        u"\ufeffbudget\tweight\r\nnlp\t12,5\r\nnlp/évals\t3\r\nvision\t40\r\n";
    for (int form = 0; form < 4; form++) {
        struct buffer bytes = {0};
        for (const uint16_t *unit = text + form / 2; *unit; unit++) {
            buffer_add_byte(&bytes, (uint8_t)(form % 2 ? *unit >> 8 : *unit));
            buffer_add_byte(&bytes, (uint8_t)(form % 2 ? *unit : *unit >> 8));
        }
        assert_reads(file_of_bytes("b.txt", buffer_bytes(&bytes)), clean);
        buffer_close(&bytes);
    }
}

static void test_mistakes_in_tables_are_placed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"budget,weight\na,1\n\na,2\n", "b.csv:4:1: budget: \"a\" is already given on line 2"},
        {"note,weight,budget\n\"x\ny\",1,a\n,-2,b\n", "b.csv:4:2: weight: \"-2\" is negative"},
        {"budget,weight\na,\"1,000\"\n", "b.csv:2:2: weight: \"1,000\" is ambiguous"},
        {"budget;weight\na;1.000\n", "b.csv:2:2: weight: \"1.000\" is ambiguous"},
        {"budget,weight\na,1,000\n", "b.csv:2:3: \"000\" is under no heading"},
        {"budget,weight\na\n", "b.csv:2:2: weight: it is empty"},
        {"budget,weight\na,50%\nb,0.5\n",
         "b.csv:3:2: weight: this is not a percentage, unlike its sibling on line 2"},
        {"budget,weight\na,2000000000\n", "b.csv:2:2: weight: this is over the limit"},
        {"budget,weight\na//b,1\n", "b.csv:2:1: budget: \"a//b\" needs a name"},
        {"budget,weight\na,1\nb,2\nTotal,9\n", "b.csv:4:1: budget: \"Total\" is not the sum"},
        {"budget,weight\na,\"1\nb,2\n", "b.csv:2:2: this quote is never closed"},
        {"budget,weight\na\"b,1\n", "b.csv:2:1: a stray quote"},
        {"title\nbudget;wieght\na;1\n",
         "b.csv:2:2: the header has no column \"weight\": is \"wieght\""},
        {"budget,weight,Weight\na,1,2\n", "b.csv:1:3: a second column \"weight\""},
        {"a,1\nb,2\n", "b.csv:1:1: there is no header: add the line budget,weight"},
        {"budget,weight\né,1\n\xe9,2\n", "b.csv:3: this line is not UTF-8"},
        {"budget,weight\n", "b.csv names no budget"},
        {"PK\3\4", "save it as CSV"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads(file_of("b.csv", cases[i][0]), cases[i][1]);
}

static void test_yaml_in_each_shape(void **state)
{
    (void)state;
    static const char *const documents[] = {
        "nlp: 12.5\nnlp/évals: 3\nvision: 40\n",
        "budgets:\n  nlp:\n    weight: 12.5\n    évals: 3\n  vision: {weight: 40}\n",
        "nlp:\n  weight: 12.5%\n  children: {évals: 3}\nvision: 40%\n",
        "- {budget: nlp, weight: 12.5, children: [{budget: évals, weight: 3}]}\n- {budget: vision, "
        "weight: 40}\n",
        "[{\"budget\":\"nlp\",\"weight\":12.5,\"share\":0.2},{\"budget\":\"nlp/"
        "évals\",\"weight\":3},"
        "{\"budget\":\"vision\",\"weight\":40,\"standing\":null}]",
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        assert_reads(file_of("b.yaml", documents[i]), clean);
        assert_reads(file_of("budgets", documents[i]), clean);
    }
    assert_reads(file_of("b.yaml", "a/b: 1\na:\n  b: 2\n"),
                 "b.yaml:3:3: \"a/b\" is already given on line 1");
    assert_reads(file_of("b.yaml", "a: 1\nb: -1\n"),
                 "b.yaml:2:4: the weight of b: \"-1\" is negative");
    assert_reads(file_of("b.yaml", "- budget: a\n"), "b.yaml:1:3: each item of a list needs");
}

static void test_what_is_written_is_read_back(void **state)
{
    (void)state;
    static const char *const paths[] = {
        "=1+1", "+a", "-a",     "@a",     "'=a",      "'a",       "Total",     "'sum",  "a, \"b\"",
        "a;b",  "é",  "budget", "weight", "a/weight", "children", "null",      "a: #b", "1,000",
        "a\\n", "~",  "sep=;",  "a|b",    "a\ufeffb", "a\uffff",  "\U0001f680"};
    struct budget_weight budgets[COUNT_OF(paths)];
    struct buffer expected = {0}, yaml = {0}, csv = {0};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        budgets[i] =
            (struct budget_weight){paths[i], .weight = i % 2 ? (int64_t)i : (int64_t)i * 617000};
        buffer_printf(&expected, "%s=%s ", paths[i],
                      show_decimal(budgets[i].weight, WEIGHT_ONE).text);
    }
    budgets_write_yaml(&yaml, budgets, COUNT_OF(budgets));
    assert_reads(file_of("b.yaml", buffer_text(&yaml)), buffer_text(&expected));
    assert_reads(file_of("b", buffer_text(&yaml)), buffer_text(&expected));
    assert_true(budgets_write_csv(&csv, budgets, COUNT_OF(budgets), &error));
    assert_reads(file_of("b.csv", buffer_text(&csv)), buffer_text(&expected));
    assert_false(
        budgets_write_csv(&csv, &(struct budget_weight){"a\u00a0", .weight = 1}, 1, &error));
    buffer_close(&expected);
    buffer_close(&yaml);
    buffer_close(&csv);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tables_as_they_are_saved),
        cmocka_unit_test(test_utf16_with_or_without_a_mark),
        cmocka_unit_test(test_mistakes_in_tables_are_placed),
        cmocka_unit_test(test_yaml_in_each_shape),
        cmocka_unit_test(test_what_is_written_is_read_back),
    };
    return cmocka_run_group_tests(tests, files_enter, files_leave);
}
