/* Bodies that are made piece by piece. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "http/exchange.h"

enum { BLOCK_BYTES = 32 << 10 };

typedef struct {
    http_request *req; /* may be gone by the time that the reader is freed */
    http_stream source;
    stream_status status;
    text_buffer piece;
    size_t sent;
} stream_reader;

/* A live stream can outlast its token, which is looked up again each time that one is due. */
static bool is_still_admitted(const stream_reader *reader)
{
    return clock_monotonic_ns() < reader->source.due_ns(reader->source.state) ||
           access_check_token(reader->req, reader->req->db, &(kb_error){0});
}

/* False where the connection has been suspended instead. */
static bool make_live_piece(stream_reader *reader)
{
    const http_stream *source = &reader->source;
    const http_request *req = reader->req;
    const uint64_t epoch = waiters_epoch(req->idle_streams);
    reader->status =
        is_still_admitted(reader) ? source->next(source->state, &reader->piece) : STREAM_END;
    if (reader->status == STREAM_MORE && epoch == 0)
        reader->status = STREAM_END;
    if (reader->status != STREAM_MORE || reader->piece.length > 0)
        return true;
    const wait_outcome outcome = waiters_suspend(req->idle_streams, req->connection, epoch, ~0u,
                                                 source->due_ns(source->state));
    if (outcome == WAIT_FULL)
        reader->status = STREAM_BROKEN;
    return outcome != WAIT_SUSPENDED;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    stream_reader *reader = context;
    while (reader->sent == reader->piece.length) {
        if (reader->status != STREAM_MORE)
            return reader->status == STREAM_END ? MHD_CONTENT_READER_END_OF_STREAM
                                                : MHD_CONTENT_READER_END_WITH_ERROR;
        free(text_take(&reader->piece));
        reader->sent = 0;
        if (!reader->source.due_ns)
            reader->status = reader->source.next(reader->source.state, &reader->piece);
        else if (!make_live_piece(reader))
            return 0; /* only ever while suspended, or libmicrohttpd would spin */
    }
    const size_t left = reader->piece.length - reader->sent;
    const size_t size = left < capacity ? left : capacity;
    memcpy(out, reader->piece.data + reader->sent, size);
    reader->sent += size;
    return (ssize_t)size;
}

static void free_stream(void *context)
{
    stream_reader *reader = context;
    reader->source.free(reader->source.state);
    free(reader->piece.data);
    free(reader);
}

bool respond_stream(http_request *req, const char *content_type, http_stream stream)
{
    stream_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->req = req;
    reader->source = stream;
    req->is_live = stream.due_ns != NULL;
    return response_set(req, 200, content_type,
                        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES,
                                                          read_stream, reader, free_stream));
}
