package Rig;

# A warehouse database with a source named "src", read by one of the readers.

use strict;
use warnings FATAL => 'all';
use feature qw(state);

use Carp qw(croak);
use Digest::SHA qw(hmac_sha256 sha256);
use Exporter qw(import);
use IPC::Run qw(start);
use List::Util qw(any);
use MIME::Base64 qw(encode_base64);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Source;
use SqlServerSource;
use Test::More import => [qw(diag note ok skip)];
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(each_reader eventually has_extension literal source_sql start_node);

my ( $warehouse_node, $source_node );

sub _init {
    my ($node) = @_;
    $node->init( extra => [qw(--encoding UTF8 --locale C.UTF-8)], allows_streaming => 1 );
    return $node;
}

# Copying is much quicker than initdb. Each of a file's nodes has its own template, so that no two
# have the same system identifier.
sub _from_template {
    my ($name) = @_;
    state $nodes = 0;
    my $node = PostgreSQL::Test::Cluster->new($name);
    my $template = "$ENV{TESTDIR}/template" . ++$nodes;
    if ( !-d $template ) {
        system_or_bail( qw(cp -a), _init($node)->data_dir, "$template.$$" );
        rename "$template.$$", $template;    # unless another file was quicker
        return $node;
    }
    system_or_bail( qw(cp -a), $template, $node->data_dir );
    mkdir $node->backup_dir;
    $node->append_conf( 'postgresql.conf',
        'port = ' . $node->port . "\nunix_socket_directories = " . literal( $node->host ) );
    return $node;
}

# The password "secret", hashed once. The usual 4,096 rounds would slow down each connection.
sub _quick_password {
    my $salted = hmac_sha256( "salt\0\0\0\1", 'secret' );
    return sprintf 'SCRAM-SHA-256$1:%s$%s:%s', map { encode_base64( $_, q{} ) } 'salt',
      sha256( hmac_sha256( 'Client Key', $salted ) ), hmac_sha256( 'Server Key', $salted );
}

# Takes a name, or a node that is not yet initialised.
sub start_node {
    my ( $name, @settings ) = @_;
    my $node = ref $name ? _init($name) : _from_template($name);
    $node->append_conf(
        'postgresql.conf',
        join "\n",
        q{listen_addresses = '127.0.0.1'},
        'log_statement = none',
        q{timezone = 'UTC'},
        'max_connections = 40',
        'shared_buffers = 32MB',
        'restart_after_crash = on',
        @settings
    );
    unlink $node->data_dir . '/pg_hba.conf';
    $node->append_conf( 'pg_hba.conf', <<~'HBA' );
        local all all trust
        local replication all trust
        host all trusted 127.0.0.1/32 trust
        host all all 127.0.0.1/32 scram-sha-256
        HBA
    $node->start;
    $node->safe_psql( 'postgres',
        'CREATE ROLE reader LOGIN IN ROLE pg_read_all_data PASSWORD ' . literal( _quick_password() ) );
    return $node;
}

sub has_extension {
    my ($name) = @_;
    return ( $source_node //= start_node('source') )
      ->safe_psql( 'postgres',
        "SELECT count(*) FROM pg_available_extensions WHERE name = '$name'" );
}

# reader: copy (the default), fdw, mysql or sqlserver. first: prepares the new database, given its name.
sub new {
    my ( $class, %options ) = @_;
    my $reader = $options{reader} // 'copy';
    my $name = Source::unique_name();
    my $self = bless {
        reader => $reader,
        database => $name,
        node => $options{warehouse} // ( $warehouse_node //= start_node('warehouse') ),
      },
      $class;
    $self->{source} = $options{source} // (
          $reader eq 'mysql' ? Source->mysql($name)
        : $reader eq 'sqlserver' ? SqlServerSource->new($name)
        : Source->postgres(
            $options{source_node} // ( $source_node //= start_node('source') ), $name,
            $options{source_options}
        )
    );
    $self->node->safe_psql( 'postgres',
        "CREATE DATABASE $name " . ( $options{warehouse_options} // q{} ) );
    $options{first}->($name) if $options{first};
    $self->sql( 'CREATE EXTENSION pg_tablesync; SELECT sync_add_source(\'src\', '
          . literal( $self->source->uri )
          . ')' );
    return $self;
}

sub each_reader {
    my (@arguments) = @_;
    return Rig->with_each_reader(@arguments);
}

sub readers { return split q{ }, $ENV{TABLESYNC_READERS} // 'copy fdw mysql sqlserver' }

# Takes the options of `new`, and `only`, a list of the readers that the tests are for.
sub with_each_reader {
    my ( $class, $tests, %options ) = @_;
    my @readers = $class->readers;
    if ( my $only = delete $options{only} ) {
        @readers = grep { my $reader = $_; any { $_ eq $reader } @{$only} } @readers;
    }
  SKIP: { skip 'these tests are for other readers', 1 if !@readers }
    for my $reader (@readers) {
      SKIP: {
            skip 'TABLESYNC_TEST_SQLSERVER names no SQL Server', 1
              if $reader eq 'sqlserver' && !$ENV{TABLESYNC_TEST_SQLSERVER};
            note "reader: $reader";
            $tests->( $class->new( reader => $reader, %options ) );
        }
    }
    return;
}

sub node { my ($self) = @_; return $self->{node} }
sub source { my ($self) = @_; return $self->{source} }
sub reader { my ($self) = @_; return $self->{reader} }
sub database { my ($self) = @_; return $self->{database} }

sub literal {
    my ($text) = @_;
    return q{'} . $text =~ s/'/''/grx . q{'};
}

# Adds a source, or points it at another address.
sub source_sql {
    my ( $name, $uri ) = @_;
    return "SELECT sync_add_source('$name', " . literal($uri) . ', replace => true)';
}

# Returns the output, and keeps the messages for `messages`.
sub attempt {
    my ( $self, $sql ) = @_;
    ( $self->{status}, my $out, $self->{messages} ) = $self->node->psql(
        $self->database, $sql,
        timeout => Source::patience(),
        extra_params => [qw(-v VERBOSITY=verbose)]
    );
    return $out;
}

sub messages { my ($self) = @_; return $self->{messages} }

sub sql {
    my ( $self, $sql ) = @_;
    my $out = $self->attempt($sql);
    croak "warehouse ($self->{reader}): $sql\n$self->{messages}" if $self->{status};
    return $out;
}

sub _arguments {
    my (%arguments) = @_;
    return join q{}, map { ", $_ => " . literal( $arguments{$_} ) }
      grep { defined $arguments{$_} } sort keys %arguments;
}

sub job_sql {
    my ( $self, $name, %options ) = @_;
    my %defaults = ( target => $name );
    if ( !$options{query} ) {
        $defaults{source} = "src.$name";
        $defaults{transport} = 'fdw' if $self->reader eq 'fdw';
    }
    return
      "SELECT sync_refresh_source('src'); SELECT sync_create_job('$name'"
      . _arguments( %defaults, %options ) . ')';
}

# By default a job reads the source table of its name, into a table of that name.
sub job {
    my ( $self, @arguments ) = @_;
    return $self->sql( $self->job_sql(@arguments) );
}

# A job on a query, in the source's own SQL or, for the fdw reader, over the foreign tables.
sub query_job {
    my ( $self, $name, $query, %options ) = @_;
    my $is_local = $self->reader eq 'fdw';
    $query =~ s/\bsrc[.]//gx if !$is_local;
    return $self->job( $name, query => $query, server => $is_local ? undef : 'src', %options );
}

sub alter {
    my ( $self, $name, %options ) = @_;
    return $self->sql( "SELECT sync_alter_job('$name'" . _arguments(%options) . ')' );
}

sub _run_sql {
    my ( $name, %options ) = @_;
    return
        "SELECT format('+%s ~%s -%s', sum(rows_inserted), sum(rows_updated), sum(rows_deleted))"
      . " FROM sync_run('$name'"
      . _arguments(%options) . ')';
}

# Returns "+inserted ~updated -deleted".
sub run {
    my ( $self, @arguments ) = @_;
    return $self->sql( _run_sql(@arguments) );
}

sub run_in_background {
    my ( $self, @arguments ) = @_;
    return $self->in_background( 'SET client_min_messages = warning;' . _run_sql(@arguments) );
}

sub last_run {
    my ( $self, $name, $columns ) = @_;
    return $self->sql(
        "SELECT $columns FROM sync_runs WHERE job = '$name' ORDER BY run_id DESC LIMIT 1");
}

# The rows as "1|a 2|b", ordered by their text.
sub rows {
    my ( $self, $from, $columns ) = @_;
    return join q{ }, sort split /\n/x,
      $self->sql( 'SELECT ' . ( $columns // q{*} ) . " FROM $from" );
}

# The table's columns as "id integer, v text".
sub columns {
    my ( $self, $table ) = @_;
    return $self->sql(
        q{SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)}
          . " FROM pg_attribute WHERE attrelid = '$table'::regclass AND attnum > 0 AND NOT attisdropped"
    );
}

sub is {
    my ( $self, $got, $expected, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    return Test::More::is( $got, $expected, "$self->{reader}: $name" );
}

# Passes if $text has all of @parts.
sub has {
    my ( $self, $text, $parts, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    my @missing = grep { index( $text, $_ ) < 0 } @{$parts};
    return ok( !@missing, "$self->{reader}: $name" ) || diag("missing: @missing\nin: $text");
}

sub fails {
    my ( $self, $sql, $parts, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    $self->attempt($sql);
    return $self->has( $self->messages, [ 'ERROR:', @{$parts} ], $name );
}

sub run_fails {
    my ( $self, $job, $parts, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    return $self->fails( "SELECT sync_run('$job')", [ qq{job "$job"}, @{$parts} ], $name );
}

# Starts $sql in another session, and returns a function that waits for its output and messages.
sub in_background {
    my ( $self, $sql ) = @_;
    my $out = q{};
    my $session = start(
        [
            qw(psql -XAtq -v VERBOSITY=verbose -d),
            $self->node->connstr( $self->database ),
            '-c', $sql
        ],
        '>&',
        \$out,
        IPC::Run::timeout( Source::patience() )
    );
    return sub { $session->finish; chomp $out; return $out };
}

sub hold {
    my ( $self, $sql ) = @_;
    my $client = [ qw(psql -XAtq -v ON_ERROR_STOP=1 -d), $self->node->connstr( $self->database ) ];
    return ( bless { kind => 'postgres', client => $client }, 'Source' )->hold($sql);
}

# From now on a run keeps its snapshot while it waits, so that a lock can pause it.
sub never_give_way {
    my ($self) = @_;
    return $self->sql("ALTER DATABASE $self->{database} SET tablesync.lock_patience = '1h'");
}

sub eventually {
    my ( $is_true, $what ) = @_;
    my $limit = time + Source::patience();
    until ( $is_true->() ) {
        croak "gave up waiting for $what" if time > $limit;
        sleep 0.05;
    }
    return 1;
}

sub await {
    my ( $self, $query ) = @_;

    # While the server is down, psql may exit before it has been sent the query.
    my $is_true = sub {
        my $out = eval { $self->attempt($query) };
        croak $@ if !defined $out && $@ !~ /Broken[ ]pipe/x;
        return ( $out // q{} ) eq 't';
    };
    return eventually( $is_true, $query );
}

1;
