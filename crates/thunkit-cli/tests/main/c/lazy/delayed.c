#include "../check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <thunkit.h>

static atomic_int computed, released;

static void count_release(void *data) { (void)data, released++; }
static bool says(const char *text) { return strstr(thunkit_error_message(), text); }

static double sum(thunkit_wide index, int from, int to, thunkit_wide term) {
  double total = 0;
  for (int at = from; at <= to; at++) {
    *(int *)thunkit_evaluate(index) = at;
    total += *THUNKIT_WIDE_CALL(double *(*)(void), term, ());
  }
  return total;
}

struct series {
  int i;
  double term;
};

static void *reciprocal(void *data) {
  struct series *series = data;
  series->term = 1.0 / series->i;
  return &series->term;
}

TEST(jensens_device_reads_and_assigns_by_name) {
  struct series series;
  thunkit_delayed *i = thunkit_by_name_of(&series.i), *term = thunkit_by_name(reciprocal, &series, count_release);
  double total = sum(thunkit_delayed_wide(i), 1, 100, thunkit_delayed_wide(term));
  CHECK(total > 5.187377517 && total < 5.187377518 && series.i == 100);
  CHECK(thunkit_force(i) == &series.i && !thunkit_is_forced(term) && released == 0);
  thunkit_delayed_free(i), thunkit_delayed_free(term);
  CHECK(released == 1);
}

static bool answer(void *value, void *data) {
  (void)data, computed++;
  CHECK(*(int *)value == 0);
  *(int *)value = 42;
  return true;
}

TEST(a_value_by_need_is_computed_once_and_releases_its_data) {
  thunkit_delayed *first = thunkit_by_need(128, answer, NULL, count_release), *second = thunkit_delayed_share(first);
  thunkit_wide wide = thunkit_delayed_wide(first);
  thunkit_delayed_free(first);
  CHECK(!thunkit_is_forced(second) && computed == 0 && released == 0);
  int *value = thunkit_evaluate(wide);
  CHECK(*value == 42 && (uintptr_t)value % 64 == 0 && released == 1 && thunkit_is_forced(second));
  *value = 43;
  CHECK(*(int *)thunkit_force(second) == 43 && computed == 1);
  thunkit_delayed_free(second);
  thunkit_delayed_free(thunkit_by_need(sizeof(int), answer, NULL, count_release));
  CHECK(computed == 1 && released == 2);
}

static void *next_number(void) {
  static int number;
  number++;
  return &number;
}

TEST(a_value_by_need_remembers_an_argument_by_name) {
  thunkit_wide name = {(thunkit_function)next_number, NULL};
  thunkit_delayed *need = thunkit_by_need_of(sizeof(int), name);
  CHECK(*(int *)thunkit_evaluate(name) == 1 && *(int *)thunkit_force(need) == 2);
  CHECK(*(int *)thunkit_evaluate(name) == 3 && *(int *)thunkit_force(need) == 2);
  thunkit_delayed_free(need);
}

static void increment(int *number) { ++*number; }

TEST(a_delayed_value_goes_through_an_adapter) {
  thunkit_signature *target = thunkit_signature_parse("void f([reference] int number)"),
                    *wanted = thunkit_signature_parse("void f([need] int number)");
  thunkit_recipe *recipe = thunkit_recipe_new(target, wanted);
  thunkit_plan *plan = thunkit_plan_new(recipe);
  thunkit_adapter *adapter = thunkit_adapter_new(plan, (thunkit_function)increment);
  if (!adapter) failed(__FILE__, __LINE__, thunkit_error_message());
  thunkit_delayed *need = thunkit_by_need(sizeof(int), answer, NULL, NULL);
  HOT((void (*)(thunkit_wide))thunkit_adapter_function(adapter))(thunkit_delayed_wide(need));
  CHECK(*(int *)thunkit_force(need) == 642 && computed == 1);
  thunkit_delayed_free(need), thunkit_adapter_free(adapter), thunkit_plan_free(plan), thunkit_recipe_free(recipe);
  thunkit_signature_free(target), thunkit_signature_free(wanted);
}

static bool refuse(void *value, void *data) {
  (void)value, (void)data;
  computed++;
  return false;
}

static void *identity(void *data) { return data; }

static bool successor(void *value, void *before) {
  int *number = thunkit_force(before);
  return number && (*(int *)value = *number + 1, true);
}

static bool successor_of_variable(void *value, void *data) { return successor(value, *(thunkit_delayed **)data); }

TEST(a_failure_and_a_circle_are_reported) {
  thunkit_delayed *bad = thunkit_by_need(4, refuse, NULL, count_release), *ring[2];
  for (int at = 0; at < 2; at++) ring[at] = thunkit_by_need(sizeof(int), successor_of_variable, &ring[!at], NULL);
  for (int at = 0; at < 2; at++) {
    CHECK(!thunkit_force(ring[at]) && thunkit_error_code() == THUNKIT_ERROR_FORCE && says("depends on itself"));
    CHECK(!thunkit_force(bad) && says("by need failed") && computed == 1 && released == 1);
  }
  thunkit_delayed *nowhere = thunkit_by_name(identity, NULL, NULL);
  CHECK(!thunkit_is_forced(bad) && !thunkit_force(nowhere) && says("returned NULL"));
  thunkit_delayed_free(bad), thunkit_delayed_free(nowhere), thunkit_delayed_free(ring[0]), thunkit_delayed_free(ring[1]);
}

TEST(a_failed_value_is_passed) { thunkit_evaluate(thunkit_delayed_wide(thunkit_by_need(4, refuse, NULL, NULL))); }

TEST(what_cannot_be_delayed_is_refused_and_released) {
  CHECK(!thunkit_by_name(NULL, NULL, count_release) && says("`locate` is NULL"));
  CHECK(!thunkit_by_need(4, NULL, NULL, count_release) && says("`compute` is NULL"));
  CHECK(!thunkit_by_need(SIZE_MAX, answer, NULL, count_release) && says("no value has") && released == 3);
  CHECK(!thunkit_force(thunkit_delayed_share(thunkit_by_name_of(NULL))) && says("`variable` is NULL"));
  CHECK(!thunkit_evaluate(thunkit_delayed_wide(NULL)) && says("`argument.code` is NULL"));
  CHECK(!thunkit_by_need_of(4, thunkit_delayed_wide(NULL)) && !thunkit_is_forced(NULL));
  thunkit_delayed_free(NULL);
}

static void free_link(void *before) {
  released++;
  thunkit_delayed_free(before);
}

TEST(long_chains_are_forced_and_freed) {
  enum { LINKS = 50000 };
  for (int kind = 0; kind < 3; kind++) {
    thunkit_delayed *last = thunkit_by_need(sizeof(int), answer, NULL, NULL);
    for (int link = 0; link < LINKS; link++)
      last = kind == 2 ? thunkit_by_name(identity, last, free_link) : thunkit_by_need(sizeof(int), successor, last, free_link);
    if (kind == 0) CHECK(*(int *)thunkit_force(last) == 42 + LINKS);
    thunkit_delayed_free(last);
    CHECK(released == (kind + 1) * LINKS);
  }
}

static atomic_int started;

static bool successor_once_both_run(void *value, void *data) {
  for (started++; started < 2;) sched_yield();
  return successor_of_variable(value, data);
}

static void *force_or_name_the_circle(void *delayed) {
  void *value = thunkit_force(delayed);
  CHECK(value || says("depends on itself"));
  return value;
}

TEST(threads_share_a_value_and_find_a_circle) {
  thunkit_delayed *values[4] = {thunkit_by_need(sizeof(int), successor_once_both_run, &values[1], NULL),
                                thunkit_by_need(sizeof(int), successor_once_both_run, &values[0], NULL),
                                thunkit_by_need(sizeof(int), answer, NULL, NULL)};
  values[3] = thunkit_delayed_share(values[2]);
  pthread_t threads[4];
  for (int at = 0; at < 4; at++) CHECK(!pthread_create(&threads[at], NULL, force_or_name_the_circle, values[at]));
  for (int at = 0; at < 4; at++) {
    void *value;
    CHECK(!pthread_join(threads[at], &value) && (at < 2 ? !value : *(int *)value == 42));
  }
  CHECK(computed == 1);
  for (int at = 0; at < 4; at++) thunkit_delayed_free(values[at]);
}
