# Logins and TLS of MySQL and MariaDB sources.

use strict;
use warnings FATAL => 'all';

use Rig qw(source_sql);
use Source;
use Test::More;

my $rig = Rig->new( reader => 'mysql' );
my $uri = $rig->source->uri;
my $named = $uri =~ s/127[.]0[.]0[.]1/localhost/rx;
my $plain = Source->mysql( 'plain', 'plain-mysql' )->uri;
my $ca = "sslrootcert=$ENV{TABLESYNC_CERTIFICATES}/ca.pem";
my $other = "sslrootcert=$ENV{TABLESYNC_CERTIFICATES}/other.pem";

sub cipher_of {
    my ($address) = @_;
    my $status = $ENV{TABLESYNC_MYSQLD} ? 'performance_schema' : 'information_schema';
    $rig->sql( source_sql( 'tls', $address ) . <<~"SQL" );
        ; SELECT sync_create_job('cipher', target => 'cipher', mode => 'full', server => 'tls', replace => true,
            query => 'SELECT length(variable_value) > 0 AS tls FROM $status.session_status WHERE variable_name = ''Ssl_cipher''');
        SELECT sync_run('cipher');
        SQL
    return $rig->rows('cipher');
}
is( cipher_of($plain), 0, 'by default, TLS is not required' );
is( cipher_of($uri), 1, 'but used if it is offered' );
is( cipher_of("$uri?sslmode=disable"), 0, 'unless it is disabled' );
is( cipher_of("$uri?sslmode=verify-ca&$ca"), 1, 'verify-ca accepts a signed certificate' );
is( cipher_of("$named?sslmode=verify-full&$ca"), 1, 'verify-full accepts the right name' );
is( cipher_of("$plain?$ca"), 0, 'nor with a certificate to trust' );
$rig->fails(
    source_sql( 'tls', $uri =~ s/:\d+\//:${\ PostgreSQL::Test::Cluster::get_free_port() }\//rx ),
    [ '08001', q{Can't connect} ],
    'a closed port is called that'
);
$rig->fails( source_sql( 'tls', "$plain?sslmode=require" ),
    ['08001'], 'require refuses plain text' );
$rig->fails( source_sql( 'tls', "$uri?sslmode=verify-ca&$other" ),
    ['08001'], 'verify-ca refuses another authority' );
$rig->fails( source_sql( 'tls', "$named?sslmode=verify-full&$other" ),
    ['08001'], 'so does verify-full' );
$rig->fails( source_sql( 'tls', "$uri?sslmode=verify-full&$ca" ),
    ['08001'], 'verify-full refuses another name' );
$rig->fails(
    source_sql( 'tls', $uri =~ s/secret/wrong/rx ),
    [ '28P01', 'Check the user and password' ],
    'a wrong password says what to change'
);

done_testing();
