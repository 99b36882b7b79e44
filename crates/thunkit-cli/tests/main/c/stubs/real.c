/* A program on zlib, SQLite and OpenSSL, which is linked with none of them. */
#include <openssl/evp.h>
#include <sqlite3.h>
#include <zlib.h>

#include "../check.h"

TEST(zlib) {
  static unsigned char text[100000], packed[2000], unpacked[sizeof text];
  for (size_t i = 0; i < sizeof text; i++) text[i] = "thunk "[i % 6];
  uLongf packed_size = sizeof packed, size = sizeof unpacked;
  CHECK(compress2(packed, &packed_size, text, sizeof text, 9) == Z_OK);
  CHECK(uncompress(unpacked, &size, packed, packed_size) == Z_OK && !memcmp(text, unpacked, sizeof text));
  CHECK(crc32_z(0, (const Bytef *)"abc", 3) == 0x352441c2);
  gzFile file = gzopen("text.gz", "w");
  CHECK(gzprintf(file, "%d %.1f", 1, 2.5) == 5 && gzclose(file) == Z_OK);
  char line[16];
  file = gzopen("text.gz", "r");
  CHECK(!strcmp(gzgets(file, line, sizeof line), "1 2.5") && gzclose(file) == Z_OK);
}

static void twice(sqlite3_context *context, int count, sqlite3_value **values) {
  sqlite3_result_double(context, (count + 1) * sqlite3_value_double(values[0]));
}

static int append_row(void *out, int count, char **values, char **names) {
  for (int i = 0; i < count; i++) sqlite3_str_appendf(out, "%s=%s ", names[i], values[i]);
  return 0;
}

TEST(sqlite) {
  sqlite3 *database;
  CHECK(sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 128, 16) == SQLITE_OK && !sqlite3_open(":memory:", &database));
  CHECK(!sqlite3_create_function(database, "twice", 1, SQLITE_UTF8, NULL, twice, NULL, NULL));
  char *query = sqlite3_mprintf("select %Q as a, twice(%f) as b", "it's", 1.25);
  sqlite3_str *out = sqlite3_str_new(database);
  CHECK(!sqlite3_exec(database, query, append_row, out, NULL) && !strcmp(sqlite3_str_value(out), "a=it's b=2.5 "));
  sqlite3_free(sqlite3_str_finish(out));
  sqlite3_free(query);
  CHECK(!sqlite3_close(database));
}

TEST(openssl) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  CHECK(EVP_Digest("abc", 3, digest, NULL, EVP_sha256(), NULL) && !memcmp(digest, "\xba\x78\x16\xbf\x8f\x01", 6));
}
