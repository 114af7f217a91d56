// Odd URLs and hosts.
import { oddHosts } from '../rig.mjs';
import { address, named } from './kinds.mjs';

export const addresses = [
  address('bar, caret, braces and brackets in a path', 'http#474', '/a|b^c{d}[e]'),
  address('bar, caret, braces and brackets in a query', 'browsermob-proxy#393', '/x?a|b^c={"d":[1]}'),
  address('a backtick and a backslash', null, '/a`b?c=`d`\\e'),
  address('a stray percent sign', 'browsermob-proxy#207', '/5%?a=%zz%'),
  address('a URL of 50 KB', null, `/x?${'a'.repeat(50e3)}`),
  { ...address('a URL of 70 KB', 'hyper#3960', `/x?${'a'.repeat(70e3)}`), differs: true },
  named('an underscore in the host', 'rust-native-tls#177', oddHosts[0]),
  named('a label that ends in a hyphen', null, oddHosts[1]),
  named('a label that starts with a hyphen', null, oddHosts[2]),
  // The direct Chromium's resolver rules refuse the name.
  { ...named('a trailing dot', 'rustls#421', 'dot.site.localhost.'), hasNoControl: true },
  named('an international host', null, oddHosts[3]),
  named('a name with only IPv6 behind it', null, undefined, { address: '::1' }),
];
