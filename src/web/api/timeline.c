#include "web/api/timeline.h"

#include "output/report/json.h"

// [{"a": 1, "b": 2}, …]
static void write_objects(struct json *json, const struct table *table)
{
    json_begin_array(json);
    vec_each (row, &table->rows) {
        json_begin_object(json);
        json_write_members(json, table, row, true);
        json_end(json);
    }
    json_end(json);
}

// {"a": [1, …], "b": [2, …]}
static void write_columns(struct json *json, const struct table *table)
{
    json_begin_object(json);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.at[i];
        json_begin_array(json_key(json, column->name));
        vec_each (row, &table->rows)
            json_write_cell(json, table, column, &table->cells.at[row->first_cell + i], true);
        json_end(json);
    }
    json_end(json);
}

// [1, 2], up to the row's first absent cell.
static void write_tuple(struct json *json, const struct table *table, const struct row *row)
{
    const struct cell *cells = &table->cells.at[row->first_cell];
    json_begin_array(json);
    for (size_t i = 0; i < table->columns.count && !cells[i].absent; i++)
        json_write_cell(json, table, &table->columns.at[i], &cells[i], true);
    json_end(json);
}

// A piece's `section` is the index of its lane.
static void write_lanes(struct json *json, const struct table *lanes, const struct table *pieces)
{
    size_t piece = 0;
    json_begin_array(json);
    for (size_t lane = 0; lane < lanes->rows.count; lane++) {
        json_begin_object(json);
        json_write_members(json, lanes, &lanes->rows.at[lane], true);
        json_begin_array(json_key(json, "pieces"));
        for (; piece < pieces->rows.count && pieces->rows.at[piece].section == lane; piece++)
            write_tuple(json, pieces, &pieces->rows.at[piece]);
        json_end(json);
        json_end(json);
    }
    json_end(json);
}

static void write_track(struct json *json, struct thread_tracks *all, const struct track *track)
{
    SCOPED(track_tables_fini) struct track_tables tables = {0};
    thread_tracks_tabulate(all, track, &tables);
    json_begin_object(json);
    json_write_members(json, &tables.thread, &tables.thread.rows.at[0], true);
    write_columns(json_key(json, "states"), &tables.states);
    write_objects(json_key(json, "waits"), &tables.waits);
    write_lanes(json_key(json, "lanes"), &tables.lanes, &tables.pieces);
    json_integer(json_key(json, "hidden_lanes"), tables.hidden_lanes);
    json_end(json);
}

bool timeline_write(struct timeline_index *index, struct selection *selection, struct timeline_window window,
                    buffer *out, struct error *err)
{
    SCOPED(thread_tracks_fini) struct thread_tracks all = {0};
    if (!thread_tracks_init(&all, index, selection, window, err))
        return false;
    struct json *json = &(struct json){.out = out};
    json_begin_object(json);
    json_integer(json_key(json, "left_out"), (int64_t)all.left_out);
    json_seconds(json_key(json, "start_s"), all.bins.from_ns);
    json_seconds(json_key(json, "end_s"), all.bins.to_ns);
    json_seconds(json_key(json, "bin_s"), all.bins.width_ns);
    json_begin_array(json_key(json, "tracks"));
    vec_each (track, &all.tracks)
        write_track(json, &all, track);
    json_end(json);
    write_objects(json_key(json, "labels"), &all.labels);
    json_end(json);
    return true;
}
