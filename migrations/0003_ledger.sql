-- The audit's ledger. docs/audit.md says what it proves.
--
-- A trigger notes the digest of each row that the node writes, in the same transaction and without
-- a lock. A moment later the node seals the notes into one hash chain.

-- Which columns the ledger covers. These rows are in the ledger too.
create table ctscribe.audited (
    name text primary key,
    relation text not null,
    key text[] not null,
    columns text[] not null,
    -- Whether the columns are a state that moves on. Each step is then an entry.
    may_change boolean not null
);

create table ctscribe.unsealed (
    id bigint generated always as identity primary key,
    name text not null,
    key text not null,
    -- The digest before a change, so that the node's next change does not cover up another's.
    was bytea,
    digest bytea not null
);

create table ctscribe.ledger (
    position bigint primary key,
    name text not null,
    key text not null,
    was bytea,
    digest bytea not null,
    -- Of this entry and the hash before it.
    hash bytea not null
);

create function ctscribe.refuse() returns trigger language plpgsql as $$
begin
    raise 'the audit is append-only: % of % is refused', lower(tg_op), tg_table_name
        using errcode = 'insufficient_privilege';
end
$$;
create trigger append_only before update or delete or truncate on ctscribe.ledger
    execute function ctscribe.refuse();

create function ctscribe.columns_of(alias text, columns text[]) returns text language sql as $$
    select string_agg(format('%s.%I', alias, name), ', ' order by place)
    from unnest(columns) with ordinality as listed (name, place)
$$;

-- Puts columns of a table under the ledger, with the rows that it has.
--
-- A digest is of the binary form, which no setting and no version of Postgres changes. Only the
-- node's sessions are noted, so what anyone else adds or changes fails the verification.
create procedure ctscribe.audit(
    name text, relation text, key text[], columns text[], may_change boolean default false
) language plpgsql as $$
declare
    function_name text := 'note_' || name;
    is_node text := $sql$ current_setting('ctscribe.is_node', true) = 'on' $sql$;
    old_row text := format('row(%s)', ctscribe.columns_of('old', key || columns));
    new_row text := format('row(%s)', ctscribe.columns_of('new', key || columns));
    differs text := format('%s is distinct from %s', old_row, new_row);
    entry text := format(
        $sql$ %L, concat_ws('/', %s), sha256(record_send(%s)) $sql$,
        name, ctscribe.columns_of('new', key), new_row);
begin
    execute format($sql$
        create function ctscribe.%I() returns trigger language plpgsql as $body$
        begin
            insert into ctscribe.unsealed (name, key, digest, was)
            values (%s, case when tg_op = 'UPDATE' then sha256(record_send(%s)) end);
            return null;
        end
        $body$ $sql$, function_name, entry, old_row);
    execute format(
        'create trigger %I after insert on ctscribe.%I for each row when (%s)
        execute function ctscribe.%I()',
        name || '_added', relation, is_node, function_name);
    execute format(
        'create trigger %I after update on ctscribe.%I for each row when (%s)
        execute function ctscribe.%I()',
        name || '_changed', relation,
        case when may_change then differs || ' and ' || is_node else differs end,
        case when may_change then function_name else 'refuse' end);
    execute format(
        'create or replace trigger append_only before delete or truncate on ctscribe.%I
        execute function ctscribe.refuse()',
        relation);
    execute format(
        'insert into ctscribe.unsealed (name, key, digest) select %s from ctscribe.%I as new',
        entry, relation);
    insert into ctscribe.audited values (name, relation, key, columns, may_change);
end
$$;

call ctscribe.audit('audited', 'audited', '{name}', '{relation, key, columns, may_change}');
call ctscribe.audit('studies', 'studies', '{id}', '{study_uid, patient_id}');
call ctscribe.audit('accessions', 'studies', '{id}', '{accession}', may_change => true);
call ctscribe.audit('series', 'series', '{id}',
    '{study_id, series_uid, sender_ae_title, sender_address, first_received_at}');
call ctscribe.audit('outcomes', 'series', '{id}',
    '{outcome, reason, detail, decided_at, purged_at}', may_change => true);
call ctscribe.audit('analyses', 'analyses', '{id}',
    '{series_id, revision, analysed_at, software_version, seconds, reason, detail, draft, rank,
      model_name, model_version, measurements, impression, narrative, impression_origin}');
call ctscribe.audit('findings', 'findings', '{analysis_id, label}',
    '{score, present, sentence, generated}');
call ctscribe.audit('reports', 'reports', '{id}', '{study_id, predecessor_id, created_at}');
call ctscribe.audit('objects', 'objects', '{report_id, kind}', '{sop_instance_uid, spool_key}');
call ctscribe.audit('deliveries', 'deliveries', '{id}', '{report_id, kind, destination}');
call ctscribe.audit('attempts', 'deliveries', '{id}',
    '{state, attempts, address, last_error, last_attempt_at}', may_change => true);
call ctscribe.audit('events', 'events', '{id}', '{at, kind, series_id, report_id, detail, actor}');
