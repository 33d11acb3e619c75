# No role can read, write, run or see more through us than without us.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(slurp_file);
use Rig qw(literal);
use Source;
use Test::More;

my $rig = Rig->new;
my $source = $rig->source;
$source->sql(<<~'SQL');
    CREATE TABLE t (id int PRIMARY KEY, open text, hidden text);
    INSERT INTO t VALUES (1, 'a', 'x'), (2, 'b', 'y');
    CREATE ROLE trusted LOGIN IN ROLE pg_read_all_data;
    CREATE SEQUENCE counter;
    GRANT ALL ON counter TO reader;
    SQL
$rig->sql(<<~'SQL');
    SELECT sync_refresh_source('src');
    CREATE ROLE "o'ne" LOGIN; CREATE ROLE two LOGIN; CREATE ROLE member IN ROLE "o'ne"; CREATE ROLE outsider;
    GRANT USAGE ON SCHEMA tablesync, src TO "o'ne", two;
    CREATE SCHEMA AUTHORIZATION "o'ne"; CREATE SCHEMA AUTHORIZATION two;
    SQL
my $ONE = q{SET SESSION AUTHORIZATION "o'ne";};
my $TWO = q{SET SESSION AUTHORIZATION two;};
my $JOB = q{SELECT sync_create_job('j', 'src.t', 'copy', replace => true};

$rig->fails(
    q{SET ROLE outsider; SELECT sync_run('j')},
    [ '42501', 'GRANT USAGE ON SCHEMA tablesync' ],
    'a role needs USAGE'
);
$rig->fails( "$ONE $JOB)", [ '42501', 'foreign table src.t' ], 'and SELECT on the foreign table' );
$rig->sql(q{GRANT SELECT (id, open) ON src.t TO "o'ne"});
$rig->fails(
    "$ONE $JOB)",
    [ 'user mapping not found', 'CREATE USER MAPPING' ],
    'and a user mapping'
);
$rig->sql(q{CREATE USER MAPPING FOR PUBLIC SERVER src OPTIONS (user 'trusted')});
$rig->fails( "$ONE $JOB)", ['2F003'], 'with a password' );
$rig->sql(q{ALTER USER MAPPING FOR PUBLIC SERVER src OPTIONS (ADD password 'unused')});
$rig->fails( "$ONE $JOB)", [ '2F003', 'did not ask' ], 'that the source checks' );
$rig->sql(q{ALTER USER MAPPING FOR PUBLIC SERVER src OPTIONS (ADD password_required 'false')});
$rig->fails(
    "$ONE $JOB)",
    [ '42501', 'each column' ],
    'unless a superuser waives it; column grants hold'
);
$rig->fails(
    "$ONE $JOB, columns => 'id', filter => 'hidden = ''x''')",
    [ '42501', 'USAGE ON FOREIGN SERVER' ],
    'a filter needs USAGE on the server'
);
$rig->fails(
    qq{$ONE SELECT sync_create_job('q', target => 'q', server => 'src', query => 'TABLE t')},
    ['USAGE ON FOREIGN SERVER'],
    'so does a query'
);
$rig->sql("$ONE $JOB, except_columns => 'hidden'); SELECT sync_run('j')");
is( $rig->rows(q{"o'ne".copy}), '1|a 2|b', 'the granted columns can be synced' );

$rig->query_job( 'writes', q{SELECT nextval('counter')} );
$rig->run_fails( 'writes', ['read-only transaction'], 'source transactions are read-only' );

is(
    $rig->sql(
        $TWO . 'SELECT ' . join ' + ',
        map { "(SELECT count(*) FROM sync_$_)" } qw(jobs runs status progress)
    ),
    0,
    'another role sees nothing'
);

for my $call ( ( map { "sync_$_('j')" } qw(run start cancel diff reset drop_job alter_job) ),
    q{sync_create_job('j', 'src.t', 'x', replace => true)} )
{
    $rig->fails( "$TWO SELECT $call", [ '42501', 'job "j"' ], "or call $call" );
}
$rig->fails( "$TWO SELECT * FROM sync_wait(1)", ['does not exist'], 'or wait for its runs' );
$rig->fails( "$TWO DELETE FROM tablesync.definition", ['42501'], 'or write the catalog' );
$rig->fails( "$TWO SELECT sync_drop_source('src')", ['42501'], 'or drop a source' );
$rig->fails( qq{$TWO SELECT sync_set_table('"o''ne".copy', 'all')},
    ['42501'], q{or set another's delete mode} );
$rig->sql(qq{$TWO SELECT sync_set_table('"o''ne".later', 'all')});
$rig->sql(
    qq{$ONE CREATE TABLE later AS SELECT 9 AS id; SELECT sync_create_job('later', 'copy', 'later', 'upsert')}
);
is( $rig->run('later'), '+2 ~0 -0', 'even in advance' );
is( $rig->sql(q{SET ROLE member; SELECT status FROM sync_run('j')}),
    'succeeded', q{the owner's members can run it} );

$rig->sql( $ONE . <<~'SQL' );
    CREATE TABLE witness (who text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO witness VALUES (current_user); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER note AFTER INSERT ON copy INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note();
    CREATE FUNCTION decide() RETURNS boolean LANGUAGE sql AS 'INSERT INTO witness VALUES (current_user) RETURNING true';
    SELECT sync_alter_job('j', decision => 'decide', after_sql => 'INSERT INTO witness VALUES (current_user); SET work_mem = 777');
    DELETE FROM copy WHERE id = 1;
    SQL
is(
    $rig->sql(
        q{CREATE TEMP TABLE witness (who text); SET search_path = pg_temp, public; SELECT FROM sync_run('j'); SHOW work_mem}
    ) =~ s/\s//grx,
    '4MB',
    q{a run leaves the caller's settings alone}
);
is(
    $rig->rows(q{"o'ne".witness}),
    q{o'ne o'ne o'ne},
    q{triggers, decision and after_sql run as the owner, on the owner's path}
);

for my $escape ( 'RESET ROLE', 'RESET SESSION AUTHORIZATION' ) {
    $rig->sql("$ONE SELECT sync_alter_job('j', after_sql => '$escape')");
    $rig->run_fails( 'j', ['42501'], "$escape does not lead back to the caller" );
}
$rig->sql("$ONE SELECT sync_alter_job('j', reset => 'after_sql, decision')");

$rig->sql(<<~'SQL');
    CREATE TABLE guarded (id int PRIMARY KEY, open text);
    GRANT SELECT, INSERT ON guarded TO "o'ne";
    ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
    CREATE POLICY only_one ON guarded USING (id = 1);
    SQL
$rig->sql("$ONE SELECT sync_alter_job('j', target => 'public.guarded')");
$rig->run_fails( 'j', ['row-level security'], 'row security on the target holds for a first load' );
$rig->sql(<<~'SQL');
    DROP POLICY only_one ON guarded; GRANT UPDATE, DELETE ON guarded TO "o'ne";
    CREATE POLICY reads ON guarded FOR SELECT USING (true); CREATE POLICY adds ON guarded FOR INSERT WITH CHECK (true);
    CREATE POLICY of_others ON guarded TO pg_monitor USING (true)
    SQL
$rig->run('j');
$rig->sql(q{UPDATE guarded SET open = 'stale' WHERE id = 1});
$rig->run_fails( 'j', [ '42501', 'would make UPDATE pass over', 'HINT' ], 'a policy may not hide a lost update' );
$rig->sql( 'CREATE POLICY changes ON guarded FOR UPDATE USING (id > 0);'
      . 'CREATE POLICY narrows ON guarded AS RESTRICTIVE FOR UPDATE USING (id > 1)' );
$rig->run_fails( 'j', ['would make UPDATE pass over'], 'nor may a restrictive one' );
$rig->sql('ALTER POLICY narrows ON guarded USING (id < 1000)');
is( $rig->run('j'), '+0 ~1 -0', q{policies that reach all of the job's rows will do} );
$rig->sql('INSERT INTO guarded VALUES (999)');
$rig->run_fails( 'j', ['would make DELETE pass over'], 'nor may they hide a lost delete' );
$rig->sql('CREATE POLICY does_all ON guarded USING (true); DROP POLICY reads ON guarded');
is( $rig->run('j'), '+0 ~0 -1', 'one policy for all commands will do too' );
$rig->sql('TRUNCATE guarded');
$rig->sql(q{ALTER TABLE guarded DISABLE ROW LEVEL SECURITY; REVOKE INSERT ON guarded FROM "o'ne"});
$rig->run_fails( 'j', ['42501'], 'as do its privileges, whoever starts the run' );
$rig->sql(q{GRANT INSERT ON guarded TO "o'ne"; REVOKE SELECT ON src.t FROM "o'ne"});
$rig->run_fails( 'j', [ '42501', 'src.t' ], 'and those of the source' );

my $uri = $source->uri;
$rig->fails( "$TWO SELECT sync_add_source('mine', '$uri')",
    ['42501'], 'a source needs USAGE on the wrapper' );
$rig->sql( 'GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO two; GRANT CREATE ON DATABASE '
      . $rig->database
      . ' TO two' );
$rig->fails( "$TWO SELECT sync_add_source('mine', '$uri?sslkey=/etc/key')",
    ['superuser-only'], q{and cannot borrow the server's key files} );

my $MARKER = 'marker-8f3a';
$source->sql("CREATE ROLE marked LOGIN PASSWORD '$MARKER' IN ROLE pg_read_all_data");
my $good = $uri =~ s/reader:secret/marked:$MARKER/rx;
my @bad = (
    $good =~ s/marked/nobody/rx,
    "${good}x",
    "$good?nonsense=1",
    "$good?sslmode=require",
    $good =~ s/\@/%zz\@/rx,
    $good =~ s/\@/\@\@/rx,
    $good =~ s/:$MARKER/:\/$MARKER/rx,
    $good =~ s/postgresql/oracle/rx
);
push @bad, Source->mysql('marked')->uri =~ s/secret/$MARKER/rx;
my $messages = q{};

for my $call (
    ( map { "'leak', " . literal($_) } @bad ),
    "'$good', 'leak'",
    "'$good', '$good'",
    "'src', '$good'",
    "'leak', '$good', 'nowhere'"
  )
{
    $rig->attempt(
        "DO \$\$ BEGIN PERFORM sync_add_source($call); END \$\$; SELECT sync_add_source($call)");
    $messages .= $rig->messages =~ /ERROR/x ? $rig->messages : "accepted: $call";
}
$rig->sql(
    "SELECT sync_add_source('leak', '$good'); SELECT sync_create_job('leak', 'leak.t', 'leaked')");
$source->sql(q{ALTER ROLE marked PASSWORD 'other'});
$rig->run_fails(
    'leak',
    [ '28P01', 'Check the user and password' ],
    'a wrong password says what to change'
);
$messages .= $rig->messages
  . $rig->sql( join q{},
    map { "TABLE $_;" } qw(sync_jobs sync_runs sync_status pg_foreign_server tablesync.source) );
unlike( $messages . slurp_file( $rig->node->logfile ),
    qr/$MARKER/x, 'the password is in no view, error or log line' );

done_testing();
