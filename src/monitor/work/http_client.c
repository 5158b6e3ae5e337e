#include "monitor/work/http_client.h"

#include <stdatomic.h>
#include <stdint.h>

#include "base/os/dlsym_table.h"
#include "base/text.h"
#include "base/vec.h"
#include "monitor/work/servers.h"

#define TIMEOUT_MS 5000L
#define MAX_BODY_MIB 16
#define API_KEY_VARIABLE "ERGTRACE_WORK_API_KEY"

/* From curl.h, whose numbers do not change. */
enum {
    CURLE_URL_MALFORMAT = 3,
    CURLE_SSL_CONNECT_ERROR = 35,
    CURLE_PEER_FAILED_VERIFICATION_BEFORE_7_62 = 51,
    CURLE_PEER_FAILED_VERIFICATION = 60,
    CURLE_SSL_CACERT_BADFILE = 77,
    CURLAUTH_BEARER = 1 << 6,
    CURL_ERROR_SIZE = 256,
    CURLINFO_RESPONSE_CODE = 0x200002,
    CURLOPT_NOPROGRESS = 43,
    CURLOPT_NOSIGNAL = 99,
    CURLOPT_HTTPAUTH = 107,
    CURLOPT_TIMEOUT_MS = 155,
    CURLOPT_WRITEDATA = 10001,
    CURLOPT_URL = 10002,
    CURLOPT_ERRORBUFFER = 10010,
    CURLOPT_USERAGENT = 10018,
    CURLOPT_XFERINFODATA = 10057,
    CURLOPT_CAINFO = 10065,
    CURLOPT_NOPROXY = 10177,
    CURLOPT_XOAUTH2_BEARER = 10220,
    CURLOPT_WRITEFUNCTION = 20011,
    CURLOPT_XFERINFOFUNCTION = 20219,
};

static struct {
    void *(*init)(void);
    int (*setopt)(void *handle, int option, ...);
    int (*perform)(void *handle);
    int (*getinfo)(void *handle, int info, ...);
    const char *(*strerror)(int code);
    void (*cleanup)(void *handle);
} curl;

struct http_client {
    const struct endpoint *endpoint;
    void *handle;
    VEC(char) body;
    bool too_large, has_key;
    atomic_bool cancelled;
    char problem[CURL_ERROR_SIZE];
};

static bool open_library(struct error *error)
{
    const struct symbol symbols[] = {
        {"curl_easy_init", &curl.init},         {"curl_easy_setopt", &curl.setopt},
        {"curl_easy_perform", &curl.perform},   {"curl_easy_getinfo", &curl.getinfo},
        {"curl_easy_strerror", &curl.strerror}, {"curl_easy_cleanup", &curl.cleanup}};
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    const char *problem = library ? symbols_load(library, symbols, COUNT_OF(symbols)) : dlerror();
    return !problem ||
           error_set(error, "--work-from needs libcurl (%s); install libcurl4 or libcurl", problem);
}

static size_t on_bytes(const char *bytes, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    size *= count;
    client->too_large = client->body.count + size > (size_t)MAX_BODY_MIB << 20;
    if (client->too_large)
        return 0;
    VEC_APPEND(&client->body, bytes, size);
    return size;
}

static int on_progress(void *context, int64_t to_get, int64_t got, int64_t to_send, int64_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ((struct http_client *)context)->cancelled;
}

static bool set_api_key(struct http_client *client, struct error *error)
{
    const char *key = getenv(API_KEY_VARIABLE);
    client->has_key = key && *key;
    if (!client->has_key)
        return true;
    if (strpbrk(key, "\r\n"))
        return error_set(error, API_KEY_VARIABLE " has a line break; set it to the key alone");
    return (!curl.setopt(client->handle, CURLOPT_XOAUTH2_BEARER, key) &&
            !curl.setopt(client->handle, CURLOPT_HTTPAUTH, (long)CURLAUTH_BEARER)) ||
           error_set(error, "this libcurl cannot send an API key; install 7.61 or later");
}

struct http_client *http_client_open(const struct endpoint *endpoint, struct error *error)
{
    void *handle = open_library(error) ? curl.init() : NULL;
    if (!handle) {
        error_set(error, "libcurl could not start; check that the program `curl` works");
        return NULL;
    }
    struct http_client *client = new_array(1, sizeof *client);
    client->endpoint = endpoint;
    client->handle = handle;
    curl.setopt(handle, CURLOPT_URL, endpoint->secret_url);
    curl.setopt(handle, CURLOPT_USERAGENT, "ergtrace");
    curl.setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.setopt(handle, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
    curl.setopt(handle, CURLOPT_ERRORBUFFER, client->problem);
    curl.setopt(handle, CURLOPT_WRITEFUNCTION, on_bytes);
    curl.setopt(handle, CURLOPT_WRITEDATA, client);
    curl.setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl.setopt(handle, CURLOPT_XFERINFODATA, client);
    curl.setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (endpoint->is_loopback)
        curl.setopt(handle, CURLOPT_NOPROXY, "*");
    const char *certificates = getenv("CURL_CA_BUNDLE"); /* only the program curl reads this */
    if (certificates && *certificates)
        curl.setopt(handle, CURLOPT_CAINFO, certificates);
    if (set_api_key(client, error))
        return client;
    http_client_close(client);
    return NULL;
}

static enum fetch_result explain_failure(const struct http_client *client, int code,
                                         struct error *error)
{
    const char *remedy = NULL;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_PEER_FAILED_VERIFICATION_BEFORE_7_62)
        remedy = "set CURL_CA_BUNDLE to a file with the certificate of the server or its authority";
    else if (code == CURLE_SSL_CONNECT_ERROR)
        remedy = "check that the server speaks https";
    else if (code == CURLE_URL_MALFORMAT)
        remedy = "write it like http://localhost:8000";
    bool is_vague = !*client->problem || code == CURLE_URL_MALFORMAT; /* that may quote the URL */
    char *cause = text_printable(is_vague ? curl.strerror(code) : client->problem);
    error_set(error, "cannot read %s: %s%s%s", client->endpoint->url, cause, remedy ? "; " : "",
              remedy ? remedy : "");
    free(cause);
    return remedy ? FETCH_REFUSED : FETCH_UNAVAILABLE;
}

/* Redirects are not followed, so that only the address that the user gave is contacted. */
static enum fetch_result explain_status(const struct http_client *client, long status,
                                        struct error *error)
{
    const char *remedy = "";
    if (status == 401 || status == 403)
        remedy = client->has_key ? "; check the key in " API_KEY_VARIABLE
                                 : "; put the server's API key in " API_KEY_VARIABLE
                                   ", or USER:PASSWORD@ before the URL's host";
    else if (status == 501) /* llama.cpp's answer */
        remedy = "; its metrics are off: start llama-server with --metrics";
    else if (status / 100 == 3)
        remedy = "; redirects are not followed, so give the address that `curl -i` shows for it";
    else if (status < 500 && status != 408 && status != 429)
        remedy = "; check the port and the path, and that its metrics are on: " METRICS_FLAGS;
    error_set(error, "%s answered with HTTP status %ld%s", client->endpoint->url, status, remedy);
    return *remedy ? FETCH_REFUSED : FETCH_UNAVAILABLE;
}

enum fetch_result http_client_get(struct http_client *client, char **body, struct error *error)
{
    long status = 0;
    client->body.count = 0;
    client->too_large = false;
    *client->problem = '\0';
    int code = curl.perform(client->handle);
    if (client->too_large) {
        error_set(error,
                  "%s sent more than the limit of %d MiB; give the URL of one server's metrics",
                  client->endpoint->url, MAX_BODY_MIB);
        return FETCH_REFUSED;
    }
    if (code)
        return explain_failure(client, code, error);
    curl.getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200)
        return explain_status(client, status, error);
    VEC_PUSH(&client->body, '\0');
    *body = client->body.items;
    return FETCH_OK;
}

void http_client_cancel(struct http_client *client)
{
    client->cancelled = true;
}

void http_client_close(struct http_client *client)
{
    curl.cleanup(client->handle);
    VEC_FREE(&client->body);
    free(client);
}
