import '@h5web/app/styles.css';
import './page.css';

import { App, H5GroveProvider } from '@h5web/app';
import { createRoot } from 'react-dom/client';

// The cookie has taken over from the token, which need not stay on the screen.
history.replaceState(null, '', location.pathname);

const root = document.getElementById('root');
createRoot(root).render(
  <H5GroveProvider url={location.origin} filepath={root.dataset.file}>
    <App />
  </H5GroveProvider>,
);
