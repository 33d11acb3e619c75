# A long backlog in a PostgreSQL source's log is skipped, and its rows are found by transaction id.

use strict;
use warnings FATAL => 'all';

use Logged qw(lengthen_log start_logged_node);
use Rig qw(eventually start_node);
use Test::More;

plan skip_all => 'TABLESYNC_READERS leaves out copy'
  if ( $ENV{TABLESYNC_READERS} // 'copy' ) !~ /copy/x;

my $origin = start_logged_node( 'origin', 'synchronous_commit = local', 'synchronous_standby_names = absent' );
my $rig = Logged->new(
    source_node => $origin,
    warehouse => start_node( 'scheduling', q{shared_preload_libraries = 'pg_tablesync'} )
);
my $source = $rig->source;

sub change_and_lengthen {
    my ($sql) = @_;
    $source->sql($sql);
    return lengthen_log($source);
}

sub each_mode {
    my %counts = ( mirror => '+1 ~1 -1', history => '+1 ~1 -1', upsert => '+1 ~1 -0', append => '+1 ~0 -0' );
    my @modes = sort keys %counts;
    $rig->loaded( "in_$_", mode => $_, $_ =~ /upsert|append/x ? ( cursor => 'none' ) : () ) for @modes;
    change_and_lengthen(
        join q{},
        map { "UPDATE in_$_ SET v = 'new' WHERE id = 1; UPDATE in_$_ SET id = 6 WHERE id = 2;" } @modes
    );
    $rig->runs( "in_$_", $counts{$_}, 'skipped', "$_: a long backlog is skipped" ) for @modes;
    $rig->is( $rig->rows( 'in_mirror', 'id, v' ), '1|new 3|v 4|v 5|v 6|v', 'the rows are right' );
    $source->sql(q{UPDATE in_mirror SET v = 'later' WHERE id = 3});
    $rig->runs( 'in_mirror', '+0 ~1 -0', 'log', 'and the next run reads the log from there' );
    return $rig->sql(q{SELECT sync_drop_job(job) FROM sync_jobs});
}

sub slot_moves {
    change_and_lengthen(q{CHECKPOINT; UPDATE t SET v = 'a' WHERE id = 1});
    my $end = $source->sql('SELECT pg_current_wal_flush_lsn(); CHECKPOINT');
    my $has_moved = "SELECT restart_lsn >= '$end' FROM pg_replication_slots";
    $rig->sql(q{BEGIN; SELECT sync_run('t'); ROLLBACK});
    $rig->runs( 't', '+0 ~1 -0', 'skipped', 'a run that rolls back loses no change' );
    is( $source->sql($has_moved), 'f', 'since the slot stays behind what is not committed' );
    lengthen_log($source);
    $rig->runs( 't', '+0 ~0 -0', 'skipped', 'a second backlog is skipped too' );
    return is( $source->sql($has_moved), 't', 'and the slot moves though the log is never read' );
}

sub unseen_commit {
    my $writer = $source->in_background(q{SET synchronous_commit = on; UPDATE t SET v = 'b' WHERE id = 1});
    my $waiting = q{FROM pg_stat_activity WHERE wait_event = 'SyncRep'};
    eventually( sub { $source->sql("SELECT count(*) $waiting") }, 'the commit to wait' );
    lengthen_log($source);
    $rig->runs( 't', '+0 ~0 -0', 'log', 'nothing is skipped while a logged commit is not visible' );
    $source->sql("SET client_min_messages = error; SELECT pg_cancel_backend(pid) $waiting");
    $writer->();
    $rig->runs( 't', '+0 ~1 -0', 'skipped', 'and it is found by its id once it is' );

    my $open = $source->hold(q{BEGIN; UPDATE t SET v = 'c' WHERE id = 1});
    $source->sql(q{UPDATE t SET v = 'c' WHERE id = 2});
    $rig->runs( 't', '+0 ~1 -0', 'log', 'a transaction is open during a run' );
    $open->('COMMIT');
    lengthen_log($source);
    return $rig->runs( 't', '+0 ~1 -0', 'skipped', 'and its row is found though its id is old' );
}

sub distrust {
    $rig->sql(q{UPDATE t SET v = 'mine' WHERE id = 3});
    lengthen_log($source);
    $rig->recovers( 't', '+0 ~1 -0', 'someone else changed the target', 'an outside write is undone' );
    change_and_lengthen(q{ALTER TABLE t ALTER v TYPE varchar(20) USING v || '!'});
    $rig->recovers( 't', '+0 ~5 -0', 'the source table was altered', 'a rewrite is seen' );

    $rig->loaded('other');
    $rig->sql(q{SELECT sync_create_group('both'); SELECT sync_alter_job(job, job_group => 'both') FROM sync_jobs});
    $rig->sql(q{SELECT sync_run('both')});
    eventually( sub { !$source->sql('SELECT 1 FROM pg_replication_slots WHERE active') }, 'rest' );
    $source->sql( 'DELETE FROM t WHERE id = 5;'
          . 'SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots' );
    $rig->run('other');
    lengthen_log($source);
    $rig->sql(q{SELECT sync_run('both')});
    $rig->has( $rig->method('t'), ['the source no longer has all changes'], 'a job whose position is lost falls back' );
    $rig->is( $rig->method('other'), 'skipped', 'while the rest of its group skips' );
    return $rig->sql(q{SELECT sync_drop_job(job) FROM sync_jobs});
}

sub without_ids {
    $rig->loaded( 'filtered', filter => 'id < 4' );
    change_and_lengthen(q{UPDATE filtered SET v = 'new'});
    $rig->runs( 'filtered', '+0 ~3 -0', 'log', 'a job with a filter reads the log however long it is' );
    return $rig->sql(q{SELECT sync_drop_job('filtered')});
}

# One row too few and one too many would look like no change to the counts.
sub dropping_trigger {
    $rig->sql( <<~'SQL' );
        CREATE TABLE choosy (id int PRIMARY KEY, v varchar(20));
        CREATE FUNCTION leave_out() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER not_three BEFORE INSERT ON choosy FOR EACH ROW WHEN (new.id = 3) EXECUTE FUNCTION leave_out()
        SQL
    $rig->loaded('choosy');
    change_and_lengthen('DELETE FROM choosy WHERE id = 5');
    $rig->runs( 'choosy', '+0 ~0 -1', 'log', 'so does one whose target has a trigger' );
    $rig->sql('DROP TRIGGER not_three ON choosy');
    $rig->recovers( 'choosy', '+1 ~0 -0', 'someone else changed', 'without it, the row it kept out arrives' );
    return $rig->sql(q{SELECT sync_drop_job('choosy')});
}

sub bad_rows {
    $rig->sql(q{CREATE TABLE picky (id int PRIMARY KEY, v varchar(20) CHECK (v <> 'bad'))});
    $rig->loaded( 'picky', on_bad_row => 'set_aside' );
    change_and_lengthen(q{UPDATE picky SET v = 'bad' WHERE id < 3; DELETE FROM picky WHERE id = 5});
    $rig->runs( 'picky', '+0 ~0 -1', 'skipped', 'bad rows are set aside' );
    change_and_lengthen(q{UPDATE picky SET v = 'good' WHERE id = 1});
    $rig->runs( 'picky', '+0 ~1 -0', 'skipped', 'and one is mended' );
    $rig->is( $rig->rows( 'sync_rejects', 'key' ), '{"id": 2}', 'while the other stays listed' );
    return $rig->sql(q{SELECT sync_drop_job('picky')});
}

sub continuous {
    $rig->loaded('live');
    change_and_lengthen('DELETE FROM live WHERE id = 1');
    $rig->alter( 'live', schedule => 'continuous' );
    $rig->await('SELECT count(*) = 4 FROM live');
    eventually( sub { $source->sql(q{SELECT 1 FROM pg_stat_replication}) }, 'the stream' );
    $source->sql('DELETE FROM live WHERE id = 2');
    $rig->await('SELECT count(*) = 3 FROM live');
    return $rig->is( $rig->rows( 'live', 'id' ), '3 4 5', 'a continuous job goes on after a backlog' );
}

each_mode();
$rig->loaded('t');
$_->() for \&slot_moves, \&unseen_commit, \&distrust, \&without_ids, \&dropping_trigger,
  \&bad_rows, \&continuous;
done_testing();
